"""What `explain` and `events show` say of holds, fallback and escalation."""

import pytest

from daemon.channels import Outcome
from daemon.cli.output import local_time
from tests.support.scripted import scripted
from tests.timing.support import person

STEPS = [{"after": "1m", "to": "ben", "channels": "mail"}, {"after": "1h", "if_unread": True}]


@pytest.fixture
async def stormy(daemon, site, chat):
    """The first event has died and fallen back; any further one is held."""
    site.configure(
        channels={"chat": scripted(fallback="mail"), "mail": scripted()},
        recipients={"ana": person("ana"), "ben": person("ben")},
        routes=[{"to": "ana", "channels": "chat", "throttle": "1/10m", "escalate": STEPS}],
    )
    await daemon.post("/v1/reload")
    chat.answer = Outcome.rejected("no")
    return await daemon.send("First")


async def test_events_show_tells_of_fallback_steps_and_who_acknowledged(daemon, stormy, tidings):
    await daemon.advance(60)
    await daemon.post(f"/v1/events/{stormy}/ack")
    words = (await tidings("events", "show", stormy)).words
    assert "ana (ana@) mail sent the provider accepted it; fallback from chat" in words
    assert "ben (ben@) mail sent the provider accepted it; escalation step 1" in words
    assert "ben mail taken nobody has acknowledged it" in words
    assert "ana chat waiting they have not read it" in words
    assert "Acknowledged by key admin at" in words


async def test_explain_and_events_show_give_the_end_of_a_hold(daemon, stormy, tidings):
    explained = (await tidings("explain")).words
    [held] = await daemon.deliveries(event := await daemon.send("Second"))
    for words in (explained, (await tidings("events", "show", event)).words):
        assert f"waits for the digest, until {local_time(held['release_at'])}" in words
        assert "ben mail waiting nobody has acknowledged it" in words
    assert "goes over mail" in explained
