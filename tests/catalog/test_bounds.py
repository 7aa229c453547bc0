"""Markdown and schemas take bounded work, and long work leaves the event loop."""

import threading

import pytest

from daemon.catalog.markup import markdown_body, text_body
from daemon.catalog.schema import PayloadSchema
from daemon.channels.webhook.body import BodyTemplate, Unrenderable
from daemon.model.computing import compute, count_steps
from daemon.model.errors import Invalid
from daemon.model.resources import shortage
from daemon.sandbox import BoundedSandbox
from daemon.testing.harness import make_message


@pytest.mark.parametrize(
    "source",
    [
        f"![{'*' * 500}a{'*' * 500}](b)",
        "*a " * 100 + "b" + " c*" * 100,
        f"{'|a' * 100}\n{'|-' * 100}\n" + "a\n" * 100,
        f"[a]: https://example.org/{'b' * 5000}\n\n" + "[a] " * 200,
        f"[a]: {'b' * 5000}\n\n" + "[a] " * 200,
    ],
    ids=["deep in an image", "deep", "cells left out", "long link", "long link that is dropped"],
)
def test_markdown_out_of_all_proportion_is_shown_as_written(source):
    assert markdown_body(source, lambda url: url if ":" in url else None) == text_body(source)


def test_a_table_of_a_thousand_rows_is_still_a_table():
    body = markdown_body("| a | b |\n|-|-|\n" + "| **a** | b |\n" * 1000, str)
    assert (body.html.count("<tr>"), len(body.spans)) == (1001, 1000)


@pytest.mark.parametrize("limit", ["MOST_TOKENS", "_CPU_SECONDS"])
def test_past_its_tokens_or_its_time_markdown_is_shown_as_written(monkeypatch, limit):
    monkeypatch.setattr(f"daemon.catalog.markdown_parser.{limit}", -1)
    assert markdown_body("*a*", str).text == "*a*"


@pytest.mark.parametrize(
    ("schema", "good", "bad", "field"),
    [
        ({"uniqueItems": True}, [1, True, {"a": 1}], [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}], "x"),
        ({"pattern": "^a+$"}, "aa", "ab", "x"),
        ({"patternProperties": {"^n": {"type": "integer"}}}, {"n": 1, "s": ""}, {"n": ""}, "x.n"),
        ({"patternProperties": {"^n": {}}, "additionalProperties": False}, {"n": 1}, {"s": 1}, "x"),
        ({"items": {"$ref": "#"}}, [{"x": []}], [{"x": [1]}], "x[0].x[0]"),
    ],
)
def test_the_bounded_keywords_mean_what_they_should(schema, good, bad, field):
    draft = "https://json-schema.org/draft/2020-12/schema"
    whole = PayloadSchema({"$schema": draft, "type": "object", "properties": {"x": schema}})
    whole.check({"x": good})
    with pytest.raises(Invalid) as refusal:
        whole.check({"x": bad})
    assert refusal.value.field == f"payload.{field}"


@pytest.mark.parametrize(
    "schema",
    [{"propertyNames": {"pattern": "^(a|aa)+$"}}, {"patternProperties": {"^(a|aa)+$": {}}}],
)
def test_a_pattern_that_backtracks_is_given_up(monkeypatch, schema):
    monkeypatch.setattr("daemon.catalog.schema.PATTERN_SECONDS", 0.01)
    with pytest.raises(Invalid, match="takes too long"):
        PayloadSchema(schema).check({"a" * 200 + "!": 1})


@pytest.mark.parametrize(
    ("steps", "size", "thread"),
    [(10, 0, "MainThread"), (1000, 0, "short"), (0, 10**5, "short"), (10**6, 0, "long")],
)
async def test_work_runs_where_its_length_belongs(steps, size, thread):
    def work():
        count_steps(steps)
        return threading.current_thread().name

    here = threading.current_thread().name
    assert (await compute(work, size=size)).startswith(thread.replace("MainThread", here))


@pytest.mark.parametrize(
    ("expression", "small"),
    [
        ("'*' * n", "***"),
        ("2 ** n", "8"),
        ("'a\\nb' | indent(n)", "a\n   b"),
        ("'a' | center(width=n)", " a "),
        ("'1'.zfill(n)", "001"),
        ("'%*d' % (n, 1)", "  1"),
        ("('%' ~ n ~ 'd') | format(1)", "  1"),
        ("'{:>{}}'.format(1, n)", "  1"),
        ("[1] | batch(n, 0) | first", "[1, 0, 0]"),
        ("1.23456 | round(n, 'floor')", "1.234"),
    ],
)
def test_a_senders_number_cannot_ask_for_an_enormous_value(expression, small):
    template = BoundedSandbox().from_string(f"{{{{ {expression} }}}}")
    assert template.render(n=3) == small
    with pytest.raises(OverflowError, match="too large"):
        template.render(n=3_000_000)


def test_a_senders_text_cannot_be_multiplied_by_itself():
    for expression in ("s | replace('a', s)", "s | join(s)", "s.join(s)"):
        with pytest.raises(OverflowError, match="too large"):
            BoundedSandbox().from_string(f"{{{{ {expression} }}}}").render(s="a" * 2000)


def test_a_webhooks_template_is_bounded_too():
    message = make_message()
    message.events[0].payload = {"n": 10**9, "rows": [0] * 400}
    for source in ("{{ '*' * payload.n }}", "{% for a in payload.rows %}" * 2 + "{% endfor %}" * 2):
        with pytest.raises(Unrenderable, match=r"too large|100,000 times"):
            BodyTemplate(source, "text/plain").render(message)


def test_asking_for_an_absurd_amount_of_memory_is_no_shortage():
    assert shortage(MemoryError()) is None
