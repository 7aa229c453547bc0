"""A digest shows every event whole, the most urgent first."""

import pytest

from daemon.catalog.formats import UserLocale
from daemon.catalog.render_inputs import ChannelFormat
from daemon.model.event import Event, Priority
from tests.catalog.support import MAIL_FORMAT, RENDER_DATA, message_of, renderer_for, saying

ENGLISH = UserLocale("en", "UTC")


@pytest.fixture
def renderer(load):
    return renderer_for(load({"broken": saying("{{ 1 / 0 }}")}))


def events_of(*fields):
    return [Event(id=n, created_at=n, **each) for n, each in enumerate(fields, 1)]


def test_a_long_log_and_the_code_after_it_are_both_shown(renderer):
    log, title = "a line of the log\n" * 1300, "Backup <1> " * 30 + "failed"
    events = events_of({"title": title, "body": log}, {"title": "Code", "body": "It is 4711"})
    message = message_of(renderer, events)
    assert message.body.plain == f"• {title}\n{log}\n\n• Code\nIt is 4711"
    assert "It is 4711" in message.letter.html
    assert "<1>" not in message.letter.html


def test_the_most_urgent_comes_first_and_otherwise_the_oldest(renderer):
    lows = [{"title": f"low {n}", "priority": Priority.LOW} for n in range(55)]
    events = events_of(*lows, {"title": "normal"}, {"title": "high", "priority": Priority.HIGH})
    message = message_of(renderer, events)
    assert message.title == "57 notifications"
    assert message.body.text.split("\n") == ["• high", "• normal"] + [
        f"• low {n}" for n in range(55)
    ]
    assert message.events == tuple(events)


def test_an_event_without_a_title_is_shown_once_and_keeps_its_link(renderer):
    events = events_of({"body": "Disk full\non nas", "url": "/disk"}, {"body": "Short"})
    message = message_of(renderer, events)
    assert message.body.plain == "• Disk full\non nas\nhttps://n.test/disk\n\n• Short"
    assert message.body.html.count("Disk full") == 1


@pytest.mark.parametrize("channel_format", [MAIL_FORMAT, ChannelFormat(shows_links=False)])
def test_the_sizes_of_the_events_add_up_to_the_body(renderer, channel_format):
    events = events_of(
        {"title": "Été", "body": "[é](/a) and **b**", "format": "markdown", "url": "/1"},
        {"body": "[Only a link](/b)", "format": "markdown", "url": "/2"},
        {"title": "Last", "url": "/3"},
    )
    body = message_of(renderer, events, channel_format).body
    sizes = [renderer.digest_size(e, RENDER_DATA, ENGLISH, channel_format) for e in events]
    assert sum(sizes) == len(body.plain.encode()) + len("\n")
    linked = {span.url: body.text[span.start : span.end] for span in body.spans}
    assert (linked["https://n.test/a"], linked["https://n.test/b"]) == ("é", "Only a link")


def test_an_event_that_cannot_be_rendered_has_no_size(renderer):
    [event] = events_of({"type": "broken", "declared": True})
    assert renderer.digest_size(event, RENDER_DATA, ENGLISH, MAIL_FORMAT) is None


def test_an_event_whose_template_broke_after_merging_is_marked(renderer):
    events = events_of({"type": "broken", "declared": True}, {"title": "Fine"})
    body = message_of(renderer, events).body
    assert body.text == "• broken\n(Its text could not be shown.)\n\n• Fine"


@pytest.mark.slow
def test_a_stored_digest_of_ten_thousand_events_still_becomes_a_mail(renderer):
    events = events_of(*({"title": f"n{n}", "body": "x" * 300, "url": "/x"} for n in range(10_000)))
    message = message_of(renderer, events)
    assert message.letter.html.count("x" * 300) == message.letter.text.count("x" * 300) == 10_000
