"""Posting the feedback log to an application, which checks each signature."""

import pytest
from aiohttp import web

from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup
from daemon.testing.faults import Fault
from daemon.testing.webhook import WebhookStandIn
from tests.applications.support import as_key, key, run_application
from tests.support.people import DAY, HOUR, own_events, reload
from tests.support.site import crash, eventually


class Application(WebhookStandIn):
    def __init__(self):
        super().__init__(signed=True)
        self.refuses = {}
        """The status with which it answers for an event's id."""

    def table(self, **settings):
        return {"url": self.settings["url"], "secret": self.settings["secret"], **settings}

    def take(self, request, body):
        status = next((s for event, s in self.refuses.items() if event.encode() in body), None)
        return web.Response(status=status) if status else super().take(request, body)

    @property
    def events(self):
        return [each.json["data"]["event_id"] for each in self.received]


@pytest.fixture
async def app():
    async with Application() as running:
        yield running


async def send(daemon, count=1, **fields):
    batch = [{"title": "Hi", "to": "ana", "channels": "inbox", **fields}] * count
    ids = (await daemon.post("/v1/events/batch", batch))["ids"]
    await daemon.settle()
    return ids


async def state(daemon, name="app"):
    return (await daemon.get("/v1/status"))["feedback"][name]


async def test_each_entry_is_posted_signed_in_order_and_as_a_poll_gives_it(site, app):
    async with run_application(site, feedback={"app": app.table()}) as daemon:
        events = await send(daemon, 120)
        assert app.events == events
        polled = (await daemon.get("/v1/feedback?limit=1000"))["items"]
        assert [each.json for each in app.received] == polled
        assert len({each.headers["webhook-id"] for each in app.received}) == 120
        assert (await state(daemon))["waiting"] == 0


async def test_an_endpoint_gets_only_its_tenant_its_types_and_what_follows_it(site, app):
    async with run_application(site, keys=key("acme", tenant="acme")) as daemon:
        await daemon.put("/v1/recipients/ana", {}, headers=as_key("acme"))
        await send(daemon)
        tables = {"a": app.table(), "b": app.table(tenant="*", events="failed")}
        result = await reload(site, daemon, feedback=tables)
        assert [each for each in result["warnings"] if "feedback.a.tenant" in each]
        own = await send(daemon)
        await daemon.send("Hi", to="ana", headers=as_key("acme"))
        failed = await daemon.send("Hi", to="nobody", headers=as_key("acme"))
        assert app.events == [*own, failed]


async def test_an_outage_opens_the_breaker_and_loses_nothing(site, app):
    app.fault = Fault.FAIL
    retention = {"feedback": "1h", "history": "1h"}
    async with run_application(
        site, "ana", "admin", feedback={"app": app.table()}, retention=retention
    ) as daemon:
        events = await send(daemon, 30)
        assert app.requests == 5
        assert await state(daemon) == {
            "waiting": 30,
            "failing": True,
            "breaker": "open",
            "last_error": "HTTP 503 Service Unavailable",
        }
        assert len(await own_events(daemon, "feedback.failing")) == 1
        assert "feedback" in str((await daemon.get("/v1/status"))["health"]["problems"])
        for _ in range(3):
            await daemon.advance(10 * DAY)
        assert app.requests == 8
        app.fault = None
        await daemon.advance(HOUR)
        assert sorted(app.events) == events, "and the notice gave no feedback"
        assert (await state(daemon))["failing"] is False
        await daemon.advance(HOUR)
        assert site.query("SELECT * FROM feedback") == []


@pytest.mark.parametrize("status", [400, 500])
async def test_entries_that_it_cannot_take_hold_up_no_others_and_are_kept(site, app, status):
    async with run_application(site, feedback={"app": app.table()}) as daemon:
        app.fault = Fault.FAIL
        bad = await send(daemon, 6)
        app.fault, app.refuses = None, dict.fromkeys(bad, status)
        good = []
        for _ in range(6):
            good += await send(daemon)
            await daemon.advance(HOUR)
        assert sorted(app.events) == good
        last = await send(daemon)
        assert app.events[-1:] == last
        app.refuses = {}
        await daemon.advance(HOUR)
        assert sorted(app.events) == [*bad, *good, *last]


async def test_a_mended_secret_is_tried_at_once_and_a_wait_is_respected(site, app):
    wrong = app.table(secret="whsec_d3Jvbmc=")
    async with run_application(site, feedback={"app": wrong}) as daemon:
        events = await send(daemon, 8)
        assert "401" in (await state(daemon))["last_error"]
        await reload(site, daemon, feedback={"app": app.table()})
        assert app.events == events
        app.answer_next(429, headers={"Retry-After": "120"})
        events += await send(daemon, 2)
        await daemon.advance(119)
        assert app.events == events[:8]
        await daemon.advance(1)
        assert app.events == events


async def test_it_goes_on_after_a_crash_and_after_a_slip_in_the_config(site, app):
    async with run_application(site, feedback={"app": app.table()}) as daemon:
        events = await send(daemon)
        await app.stop()
        events += await send(daemon, 7)
        crash(daemon)
    async with site.run(feedback={}) as daemon:
        events += await send(daemon)
        await app.start()
        await reload(site, daemon, feedback={"app": app.table(concurrency=4)})
        assert sorted(app.events) == events


async def test_one_that_hangs_holds_up_no_other(site, app):
    async with Application() as stuck:
        stuck.fault = Fault.HANG
        tables = {"stuck": stuck.table(), "app": app.table()}
        async with run_application(site, feedback=tables) as daemon:
            event = await daemon.publish("Hi", to="ana", channels="inbox")
            await eventually(lambda: stuck.requests and app.events == [event], 10)


async def test_what_is_erased_or_no_longer_wanted_is_not_retried(site, app):
    app.fault = Fault.FAIL
    async with run_application(site, "ana", "ben", feedback={"app": app.table()}) as daemon:
        await send(daemon, to=["ana", "ben"])
        await daemon.call("DELETE", "/v1/recipients/ben")
        assert (await state(daemon))["waiting"] == 1
        app.fault = None
        await reload(site, daemon, feedback={"app": app.table(events="read")})
        assert (app.received, (await state(daemon))["waiting"]) == ([], 0)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("field", "value"), [("secret", "not base64!"), ("url", "shop.test"), ("events", ["sent"])]
)
def test_a_bad_setting_is_refused(site, field, value):
    table = {"url": "http://127.0.0.1:1/", "secret": "whsec_c2VjcmV0"} | {field: value}
    site.configure(feedback={"app": table})
    with pytest.raises(ConfigError, match=f"feedback.app.{field}"):
        load_setup(site.path, Diagnostics())


@pytest.mark.parametrize("status", [400, 500])
async def test_a_long_run_of_refused_entries_is_reported_and_passed(site, app, status):
    async with run_application(site, feedback={"app": app.table()}) as daemon:
        app.refuses["spam"] = status
        refused = await send(daemon, 150, type="spam")
        good = await send(daemon)
        assert (await state(daemon))["breaker"] == "open"
        for _ in range(2):
            await daemon.advance(60)
        assert (app.events, (await state(daemon))["breaker"]) == (good, "closed")
        app.refuses.clear()
        await daemon.advance(HOUR)
        assert sorted(app.events) == [*refused, *good]
