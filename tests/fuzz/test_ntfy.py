"""ntfy's headers, query, JSON, actions, delays and templates."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import example, given
from hypothesis import strategies as st

from daemon.api.compat.ntfy.actions import parse_actions
from daemon.api.compat.ntfy.delay import due_time
from daemon.api.compat.ntfy.errors import BadRequest
from tests.fuzz.strategies import (
    encoded_words,
    examples,
    filled,
    joined,
    json_bodies,
    json_texts,
    markdown,
    mostly,
    now_and_then_damaged,
    numerals,
    one,
    plain,
    raw,
    some_of,
    surrogates,
    texts,
    urls,
    web_urls,
    words,
    wrong_values,
)

kinds = mostly(one("view", "http", "broadcast", "copy", "VIEW"), words, one_in=10)
action_lists = st.lists(
    some_of(
        {"action": kinds, "label": texts, "url": urls},
        clear=st.booleans(),
        headers=st.just({"a": "b"}),
    ),
    max_size=4,
)
short_action = st.builds(
    str.format,
    one(
        *("{}, {}, {}", '{}, "{}", "{}", clear=true', "action={}, label='{}', url={}"),
        *("{},{},{},headers.a=b", '{}, "{}, {}', "{} , '{}\\'' , url = {},"),
    ),
    kinds,
    texts,
    urls,
)
actions = joined(short_action, "; ", most=4) | json_texts(action_lists)

spans = filled("{}{}", numerals, one("s", "m", " min", "h", " hours", "d", " weeks", "y", ""))
clocks = one("10am", "noon", "midnight", "at 2:30", "0am", "") | filled(
    "{}{}{}", numerals, one("", ":00", ":59", ":60"), one("", "am", " PM")
)
delays = st.one_of(
    filled("{}{}", one("", "in "), joined(spans, " ", most=2)),
    filled("{}{}", one("tomorrow, ", "today ", "next sunday ", "on Monday ", ""), clocks),
    filled(
        "{}{}{}",
        one("2030-03-31", "2030-W14-1", "2030-02-30", "0001-01-01", "9999-12-31"),
        one("", "T02:30", " 23:59:59.999999", "T24:00", "T00:00"),
        one("", "Z", "+23:59", "-23:59", "+24:00"),
    ),
    numerals,
    words,
)

values = {
    "title": texts | encoded_words,
    "message": markdown | encoded_words,
    "priority": mostly(one("1", "5", "high", "MAX"), numerals | one("u=1, i", "İ")),
    "tags": joined(texts, ",", most=3),
    "click": urls,
    "icon": mostly(web_urls, urls),
    "attach": mostly(web_urls, urls),
    "filename": texts | surrogates,
    "actions": actions,
    "delay": one("30m", "tomorrow, 10am") | delays,
    "markdown": one("yes", "1", "no", "é"),
    "email": texts,
    "sequence-id": mostly(one("a", "b"), words),
}
parameters = st.lists(
    st.one_of([st.tuples(st.just(name), each) for name, each in values.items()]), max_size=4
).map(dict)
paths = mostly(
    one("/backups", "/backups/publish", "/backups/a"),
    one("/%00", "/%ff", "/%ED%A0%80/a", "/a/%0A", "//a//", "/app", "/" + "a" * 65, "/a/b/c"),
    one_in=10,
)
bodies = now_and_then_damaged(markdown.map(raw))


@examples(25)
@given(paths, parameters, one("", "X-"), bodies)
def test_any_headers_are_taken_or_refused(sender, path, chosen, prefix, body):
    sender.post(path, body, headers={prefix + name: value for name, value in chosen.items()})


@examples(20)
@given(paths, parameters, mostly(st.just(""), words))
def test_any_query_is_taken_or_refused(sender, path, chosen, auth):
    sender.post(path, query=chosen | {"auth": auth})


documents = some_of(
    {"topic": mostly(st.just("backups"), words, one_in=10), "message": markdown},
    title=texts,
    priority=st.integers(0, 6),
    tags=st.lists(texts, max_size=3),
    click=urls,
    attach=web_urls,
    markdown=st.booleans(),
    actions=action_lists,
    delay=mostly(st.just("1h"), delays),
    sequence_id=one("a", "b"),
)


@examples(20)
@given(json_bodies(documents))
def test_any_json_is_taken_or_refused(sender, body):
    sender.post("/", body)


steps = one(".a", ".b", ".0", ".1", ".é", ".²", ".٣", "." + "9" * 5000)
placeholders = filled("{}{}{}", one("{{", "{{- "), joined(steps, most=3), one("}}", " -}}"))
templates = joined(
    mostly(placeholders | plain, words | one("{{.}}", "{{range .a}}", "{{.a", "{{{.a}}}")), most=3
)
template_data = some_of({"a": texts | wrong_values}, b=st.lists(some_of(a=texts), max_size=2))


@examples(20)
@given(templates, templates, json_bodies(template_data), mostly(one("yes", "1"), words, one_in=10))
def test_any_inline_template_is_filled_or_refused(sender, title, message, body, switch):
    sender.post("/backups", body, query={"title": title, "message": message, "tpl": switch})


@examples(40, long=4000)
@given(actions)
@example("view, Open, https://example.org")
def test_any_actions_give_three_at_most_or_a_refusal(text):
    with suppress(BadRequest):
        found = parse_actions(text)
        assert len(found) <= 3
        assert all(each.url for each in found if each.action in ("view", "http"))


@examples(20, long=2000)
@given(texts.filter(lambda label: "\\" not in label), one('"', "'"))
def test_a_quoted_label_comes_through_whole(label, quote):
    quoted = quote + f"{label}.".replace(quote, f"\\{quote}") + quote
    first, second = parse_actions(f"view, {quoted}, https://example.org; copy, Copy")
    assert (first.label, second.label) == (f"{label}.", "Copy")


zones = one("UTC", "Europe/Paris", "Pacific/Kiritimati", "Australia/Lord_Howe").map(ZoneInfo)
# The last two are just before Paris skips an hour, and within the hour that it repeats.
moments = one("2030-01-01T12:00Z", "2030-03-31T00:45Z", "2030-10-27T01:15Z")


@examples(40, long=6000)
@given(delays, moments.map(datetime.fromisoformat), zones)
@example("2:30", datetime(2030, 10, 27, 1, 15, tzinfo=UTC), ZoneInfo("Europe/Paris"))
def test_any_delay_ends_within_a_year_or_is_refused(delay, now, zone):
    with suppress(BadRequest):
        due = due_time(delay, now.astimezone(zone))
        assert now < due.astimezone(UTC) <= now + timedelta(days=366, hours=1)
