"""A channel is never called healthy while it fails, and the last day's activity."""

import pytest

from daemon.channels import Outcome
from daemon.ops import channel_test
from tests.support.people import DAY, HOUR, reload, run_with_people
from tests.support.scripted import FAULT, scripted


async def state(daemon):
    """That of the channel, and of the whole."""
    status = await daemon.get("/v1/status")
    return status["channels"]["mail"]["health"]["state"], status["health"]["state"]


async def try_channel(daemon, **given):
    reply = await daemon.post("/v1/channels/mail/test", given or {"to": "ana"})
    await daemon.settle()
    return reply["results"]


@pytest.mark.parametrize("outcome", [FAULT, Outcome.try_later("451"), Outcome.rejected("554")])
async def test_one_failure_shows_with_its_time_until_a_success(site, providers, outcome):
    async with run_with_people(site) as daemon:
        assert await state(daemon) == ("untried", "ok")
        providers["mail"].answer = outcome
        await daemon.send("Hello", to="ana")
        await daemon.post("/v1/channels/mail/reset")
    async with run_with_people(site) as daemon:
        assert await state(daemon) == ("failing", "failing")
        stats = await daemon.stats("mail")
        assert (stats["last_error"], bool(stats["last_error_at"])) == (outcome.detail, True)
        problem = (await daemon.get("/v1/status"))["health"]["problems"][0]
        assert outcome.detail in problem["cause"]
        assert "tidings channels test mail" in problem["advice"]
        providers["mail"].answer = None
        await daemon.post("/v1/dead-letters/replay", {"all": True})
        await daemon.advance(HOUR)
        assert await state(daemon) == ("ok", "ok")
        assert (await daemon.stats("mail"))["last_error"] is None


async def test_a_success_hides_neither_retries_nor_dead_letters(site, providers):
    async with run_with_people(site) as daemon:
        providers["mail"].next += [Outcome.rejected("550"), Outcome.try_later("451")]
        for title in ("Dies", "Waits", "Goes"):
            await daemon.send(title, to="ana")
        assert await state(daemon) == ("waiting", "warning")
        await daemon.advance(HOUR)
        assert await state(daemon) == ("ok", "warning")
        await daemon.post("/v1/dead-letters/purge", {"all": True})
        assert await state(daemon) == ("ok", "ok")


async def test_a_send_that_hangs_a_pause_and_a_long_wait_show(site, providers):
    async with run_with_people(site, channels={"mail": scripted(rate="1/h")}) as daemon:
        providers["mail"].hanging = True
        await daemon.send("Hangs", to="ana")
        await daemon.advance(16)
        assert await state(daemon) == ("waiting", "warning")
        providers["mail"].release_all()
        event = await daemon.send("Waits", to="ana")
        assert await state(daemon) == ("ok", "ok")
        await daemon.advance(301)
        assert await state(daemon) == ("waiting", "warning")
        await daemon.post("/v1/channels/mail/pause")
        assert await state(daemon) == ("paused", "warning")
        [waiting] = await daemon.deliveries(event, channel="mail")
        assert (waiting["waits_for"], "paused" in waiting["explanation"]) == ("pause", True)


async def test_a_test_counts_and_its_success_has_the_breaker_probe_at_once(site, providers):
    async with run_with_people(site, breaker={"threshold": 1}) as daemon:
        providers["mail"].answer = FAULT
        await try_channel(daemon)
        assert await state(daemon) == ("failing", "failing")
        event = await daemon.send("Hello", to="ana")
        assert (await daemon.deliveries(event, channel="mail"))[0]["waits_for"] == "breaker"
        providers["mail"].answer = None
        await try_channel(daemon)
        assert await daemon.fate(event, channel="mail") == ("sent", "accepted")
        assert await state(daemon) == ("ok", "ok")


async def test_a_test_has_a_time_limit_and_says_whom_it_used(site, providers, monkeypatch):
    async with run_with_people(site) as daemon:
        await daemon.put("/v1/recipients/ana", {"language": "de"})
        [result] = await try_channel(daemon, to="ana", address="other@")
        [(message, address, _)] = providers["mail"].sent
        assert (result["recipient"], result["address"], address) == ("ana", "other@", "other@")
        assert message.language == "de"
        monkeypatch.setattr(channel_test, "TIME_LIMIT", 0.05)
        providers["mail"].hanging = True
        assert (await try_channel(daemon))[0]["outcome"] == "timeout"
        assert await state(daemon) == ("failing", "failing")


async def test_what_a_reload_could_not_do_or_doubts_is_listed(site):
    async with run_with_people(site) as daemon:
        await reload(site, daemon, routes=[{"to": "anna"}], server={"listen": "127.0.0.1:1"})
        health = (await daemon.get("/v1/status"))["health"]
    first, *others = [each["cause"] for each in health["problems"]]
    assert (health["state"], "server.listen" in first) == ("warning", True)
    assert any('unknown recipient "anna"' in cause for cause in others)
    assert not any("server.listen" in cause for cause in others)


async def test_the_last_day_outlasts_a_restart_and_no_more(site, providers):
    async def totals(daemon, **params):
        slots = (await daemon.get("/v1/activity", params=params))["slots"]
        assert len(slots) == 48
        return [sum(s[n] for s in slots) for n in ("sent", "failed")], [s["waiting"] for s in slots]

    async with run_with_people(site) as daemon:
        providers["mail"].next.append(Outcome.try_later("451"))
        await daemon.post("/v1/channels/mail/pause")
        for title in "AB":
            await daemon.send(title, to="ana")
        await daemon.advance(HOUR)
        await daemon.post("/v1/channels/mail/resume")
        await daemon.advance(HOUR)
    async with run_with_people(site) as daemon:
        await daemon.advance(HOUR)
        counts, waiting = await totals(daemon)
        assert (counts, max(waiting), waiting[-1]) == ([2, 1], 2, 0)
        assert (await totals(daemon, channel="chat"))[0] == [0, 0]
        await daemon.advance(DAY)
        assert site.query("SELECT count(*) FROM activity") == [(0,)]
