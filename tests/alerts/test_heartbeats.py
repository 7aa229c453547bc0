import httpx
import pytest

from daemon.ops.health_ping import HealthPing
from daemon.testing.webhook import WebhookStandIn
from tests.alerts.support import open_alerts
from tests.support.people import DAY, reload
from tests.support.site import bearer, crash, eventually
from tests.timing.support import HOUR, MINUTE, go_to

TOKEN = "the-cron-token"
BACKUP = {"every": "1d", "grace": "1h", "to": "ana", "channels": "mail"}
LATE, FAILED, RAN = "backup is late", "backup has failed", "Resolved: backup has run"


@pytest.fixture(autouse=True)
def a_backup_runs_daily(site, run):
    site.configure(keys={"cron": {"token": TOKEN, "role": "ping"}}, heartbeats={"backup": BACKUP})


async def ping(daemon, suffix="", method="POST", path=f"{TOKEN}/backup", **options):
    async with httpx.AsyncClient(trust_env=False, verify=False) as http:
        reply = await http.request(method, f"{daemon.url}/v1/ping/{path}{suffix}", **options)
    await daemon.settle()
    return reply


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST"])
async def test_a_missed_ping_fires_once_and_the_next_resolves(run, mail, method):
    async with run() as daemon:
        await daemon.advance(HOUR)
        assert (await ping(daemon, method=method)).status_code == 200
        await daemon.advance(DAY + HOUR - 1)
        assert mail.titles == []
    async with run() as daemon:
        await daemon.advance(1)
        assert mail.titles == [LATE]
        for _ in range(3):
            await daemon.advance(2 * DAY)
        assert [each["key"] for each in await open_alerts(daemon)] == ["heartbeat.backup"]
        await ping(daemon, method=method)
    assert mail.titles == [LATE, RAN]


async def test_a_job_that_never_ran_is_missed_too(run, mail):
    async with run() as daemon:
        await daemon.advance(DAY + HOUR)
    assert "never been heard from" in mail.sent[0].message.body.plain


@pytest.mark.parametrize(("suffix", "how"), [("/fail", "failed"), ("/3", "exit status 3")])
async def test_a_failure_carries_the_end_of_the_output(run, mail, suffix, how):
    async with run() as daemon:
        await ping(daemon, "/start")
        await daemon.advance(120)
        output = b"first line\n" + b"x\n" * 2_000_000 + b"\xff\0 no space left"
        assert (await ping(daemon, suffix, content=output)).text == "OK"
        await ping(daemon, "/0")
    assert mail.titles == [FAILED, RAN]
    text = mail.sent[0].message.body.plain
    assert f"{how} after 2m" in text
    assert ("first line" in text, text.endswith("no space left")) == (False, True)


async def test_a_run_that_hangs_is_late_after_its_grace_with_what_it_logged(run, mail):
    async with run() as daemon:
        await ping(daemon, "/start")
        await ping(daemon, "/log", content="at 40%")
        await daemon.advance(HOUR)
    assert mail.titles == [LATE]
    assert mail.sent[0].message.body.plain.endswith("at 40%")


async def test_cron_keeps_its_time_zone_across_a_change_of_the_clocks(run, mail):
    weekly = {"cron": "30 4 * * sun", "timezone": "Europe/Paris", "grace": "10m", "to": "ana"}
    async with run(heartbeats={"backup": weekly}) as daemon:
        await go_to(daemon, "2027-03-21T04:31+01:00")
        await ping(daemon)
        mail.sent.clear()
        await go_to(daemon, "2027-03-28T04:39+02:00")
        assert mail.titles == []
        await daemon.advance(MINUTE)
    assert mail.titles == [LATE]


async def test_our_own_downtime_raises_no_alarm_but_hides_no_dead_job(run, site, mail):
    async with run() as daemon:
        await ping(daemon)
        await daemon.advance(23 * HOUR)
    site.clock.advance(3 * HOUR)
    async with run() as daemon:
        await daemon.advance(DAY)
        assert mail.titles == []
        await daemon.advance(HOUR)
    assert mail.titles == [LATE]


async def test_daily_restarts_do_not_put_a_deadline_off_for_ever(run, site, mail):
    for _ in range(3):
        async with run() as daemon:
            await daemon.advance(10 * HOUR)
        site.clock.advance(MINUTE)
    assert mail.titles == [LATE]


async def test_a_reload_keeps_a_deadline_and_a_removal_closes_the_alert(run, site, mail):
    async with run() as daemon:
        await daemon.advance(DAY)
        await reload(site, daemon, heartbeats={"backup": BACKUP | {"to": "bob"}})
        await daemon.advance(HOUR)
        assert [each.address for each in mail.sent] == ["bob@"]
        await reload(site, daemon, heartbeats={})
        assert await open_alerts(daemon) == []
        assert (await ping(daemon)).status_code == 404


async def test_what_is_refused(run):
    async with run() as daemon:
        assert (await ping(daemon, path="wrong-token/backup")).status_code == 401
        assert (await ping(daemon, path=f"{TOKEN}/bakup")).text == "not found"
        assert (await ping(daemon, "/256")).status_code == 400
        [beat] = (await daemon.get("/v1/heartbeats"))["items"]
    assert (beat["state"], beat["last_ping_at"]) == ("new", None)


@pytest.mark.slow
async def test_a_ping_key_can_do_nothing_else(run):
    async with run() as daemon:
        routes = (await daemon.get("/openapi.json"))["paths"]
        calls = [("POST", path) for path in ("/topic", "/message", "/api/v2/alerts")]
        calls += [(m, path) for path in routes if "{" not in path for m in routes[path]]
        allowed = set()
        for method, path in calls:
            body = {"title": "Hello", "message": "Hello"}
            reply = await daemon.http.request(method, path, json=body, headers=bearer(TOKEN))
            open_to_all = await daemon.http.request(method, path, headers={"Authorization": ""})
            if reply.is_success and not open_to_all.is_success:
                allowed.add(path)
    assert allowed == set()


async def test_the_token_stays_out_of_the_log(site):
    async with site.spawn(server={"log_level": "debug"}) as daemon:
        for path in ("backup", "backup/fail", "backup/999", "nothing", "", "a/b/c"):
            await daemon.http.get(f"/v1/ping/{TOKEN}/{path}")
        await daemon.http.get(f"/v1/ping/{TOKEN}x/backup")
    assert "listening" in "".join(daemon.process.log)
    assert TOKEN not in "".join(daemon.process.log)


async def test_the_daemon_pings_an_outside_url_only_while_it_is_healthy(run):
    async with (
        WebhookStandIn() as outside,
        run(server={"ping_url": outside.url, "ping_every": "1m"}) as daemon,
    ):
        await daemon.advance(MINUTE)
        assert [each.method for each in outside.received] == ["GET", "GET"]
        store = daemon.services.store
        working = store._commit
        crash(daemon)
        daemon.clock.advance(MINUTE)
        assert (await daemon.http.get("/healthz")).status_code == 503
        [signal] = (w.signal for w in daemon.services.status.workers if isinstance(w, HealthPing))
        await eventually(lambda: signal in daemon.clock.resting and not signal.is_set)
        store._commit, store.trouble = working, None
        assert len(outside.received) == 2


@pytest.mark.parametrize(("at", "is_excused"), [("02:30", True), ("03:25", False)])
async def test_a_short_restart_excuses_only_a_ping_that_was_due_in_it(
    run, site, mail, at, is_excused
):
    async with run(heartbeats={"backup": {"cron": "30 2 * * *", "to": "ana"}}) as daemon:
        await go_to(daemon, f"2027-01-13T{at}Z")
    site.clock.advance(2)
    async with run() as daemon:
        await go_to(daemon, "2027-01-13T03:31Z")
    assert mail.titles == [LATE] * (not is_excused)


async def test_a_short_restart_does_not_hide_a_run_that_hangs(run, site, mail):
    async with run() as daemon:
        await ping(daemon, "/start")
        await daemon.advance(30 * MINUTE)
    site.clock.advance(2)
    async with run() as daemon:
        await daemon.advance(30 * MINUTE)
    assert "has not finished" in mail.sent[0].message.body.plain


async def test_a_routes_repeat_needs_no_further_ping(run, mail):
    async with run(routes=[{"types": "heartbeat.*", "to": [], "repeat": "4h"}]) as daemon:
        await ping(daemon, "/fail")
        for _ in range(9):
            await daemon.advance(HOUR)
        await ping(daemon)
        await daemon.advance(9 * HOUR)
    assert mail.titles == [FAILED, FAILED, FAILED, RAN]
