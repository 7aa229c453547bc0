import base64
import hashlib
import io
import os
import random
import tarfile
import time

import pytest
from structlog.testing import capture_logs

from daemon.channels import Outcome
from daemon.ops.mail_spool import IN_STATE_DIR, Envelope, new_mail_id, write_mail
from tests.applications.support import (
    SECRET,
    TYPES,
    as_key,
    feedback,
    is_stored,
    key,
    letters,
    refusal,
    reset,
    run_application,
)
from tests.catalog.support import saying
from tests.support.files import inline
from tests.support.people import DAY, HOUR, change, reload, replay, start_quiet_hours
from tests.support.scripted import FAULT, scripted_chat
from tests.support.site import crash, eventually

WITH_FALLBACK = {"mail": letters(fallback="chat"), "chat": scripted_chat()}


async def everything_shown(daemon, event):
    paths = [f"/v1/events/{event}", f"/v1/events/{event}/deliveries", "/v1/events", "/v1/status"]
    paths += ["/v1/dead-letters", "/v1/dead-letters/causes", "/v1/feedback", "/v1/audit"]
    paths += ["/v1/recipients/ana/inbox", "/v1/recipients/ana/events", "/v1/people/export"]
    return " ".join([(await daemon.http.get(path)).text for path in paths])


async def test_it_arrives_whole_and_shows_nowhere_before_or_after(site, providers):
    own = {"title": f"T {SECRET}", "body": f"B {SECRET}", "url": f"/{SECRET}", "tags": [SECRET]}
    own |= {"actions": [{"label": "Go", "url": f"https://app.test/{SECRET}"}]}
    async with run_application(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        events = [await reset(daemon), await reset(daemon, **own)]
        for is_sent in (False, True):
            for event in events:
                assert SECRET not in await everything_shown(daemon, event)
                assert (await daemon.get(f"/v1/events/{event}"))["sensitive"] is True
                assert await daemon.fate(event, channel="inbox") == ("skipped", "sensitive")
            assert (await daemon.get("/v1/events", params={"q": SECRET}))["items"] == []
            assert is_stored(site, SECRET) is not is_sent
            await daemon.post("/v1/channels/mail/resume")
            await daemon.advance(1)
        assert (await daemon.get("/v1/recipients/ana/inbox"))["items"] == []
    first, second = sorted((each.message for each in providers["mail"].sent), key=lambda m: m.id)
    assert (first.title, first.link) == (f"Reset {SECRET}", f"https://app.test/reset/{SECRET}")
    assert (second.title, second.events[0].tags) == (f"T {SECRET}", (SECRET,))
    assert f"https://app.test/{SECRET}" in second.letter.text


async def test_it_follows_no_route(site, providers):
    routes = [{"types": "reset", "drop": "no"}, {"to": "ben", "escalate": [{"after": "1m"}]}]
    async with run_application(site, "ana", "ben", routes=routes) as daemon:
        event = await reset(daemon)
        await daemon.advance(HOUR)
        why = await daemon.get(f"/v1/events/{event}/recipients/ben")
        assert "a sensitive event follows no route" in why["why_not"][0]
    assert [each.address for each in providers["mail"].sent] == ["ana@"]


ECHOES = [
    f"550 5.7.1 blocked link https://app.test/reset/{SECRET} found",
    f'550 5.7.1 blocked {{"text":"code is\\n{SECRET[:9]}',
    f"550 5.7.1 blocked {base64.b64encode(SECRET.encode()).decode()}",
]


@pytest.mark.parametrize("echo", ECHOES)
async def test_a_providers_echo_is_kept_out_of_history_and_logs(site, providers, echo):
    providers["mail"].next += [Outcome.channel_fault(echo), RuntimeError(echo)]
    providers["mail"].next += [Outcome.rejected(echo)]
    async with run_application(site) as daemon:
        with capture_logs() as logs:
            event = await reset(daemon)
            await daemon.advance(10)
            await daemon.advance(20)
        [delivery] = await daemon.deliveries(event, channel="mail")
        assert delivery["detail"].startswith("550 5.7.1 blocked")
        shown = await everything_shown(daemon, event) + str(logs)
        assert not [piece for piece in ("cr3t", "czNjcjN0") if piece in shown]
        assert not is_stored(site, "cr3t")


async def test_errors_of_its_schema_and_templates_quote_no_value(site):
    schema = {"properties": {"token": {"maxLength": 3}}, "required": ["token"]}
    types = {
        "short": saying("Hi", sensitive=True, schema=schema),
        "dated": saying("{{ payload.token | date }}", sensitive=True),
    }
    async with run_application(site, types=types) as daemon:
        event = {"type": "short", "payload": {"token": SECRET}}
        detail = (await daemon.http.post("/v1/events", json=event)).json()["detail"]
        assert detail == "payload.token: … is too long"
        event = await reset(daemon, type="dated")
        [delivery] = await daemon.deliveries(event, channel="mail")
        assert delivery["attempts"][0]["outcome"] == "template_error"
        assert SECRET not in await everything_shown(daemon, event)


async def test_it_is_kept_for_a_retry_and_a_fallback_and_no_longer(site, providers):
    providers["mail"].next += [FAULT, Outcome.rejected("550 no")]
    providers["chat"].next.append(FAULT)
    async with run_application(site, channels=WITH_FALLBACK) as daemon:
        await change(daemon, "ana", addresses={"mail": "ana@", "chat": "ana"})
        await reset(daemon, channels="mail")
        await daemon.advance(10)
        assert is_stored(site, SECRET)
        await daemon.advance(10)
        assert providers["chat"].titles == [f"Reset {SECRET}"]
        assert not is_stored(site, SECRET)


async def test_a_dead_letter_is_wiped_and_a_replay_sends_nothing(site, providers):
    providers["mail"].next.append(Outcome.rejected("550 no"))
    async with run_application(site, server={"types_dir": "types", "operator": []}) as daemon:
        event = await reset(daemon)
        assert not is_stored(site, SECRET)
        assert await replay(daemon) == {"replayed": 0, "left": 0, "skipped": 1}
        assert await daemon.fate(event, channel="mail") == ("skipped", "wiped")
    assert providers["mail"].sent == []


@pytest.mark.parametrize("obstacle", ["pause", "outage", "downtime", "quiet hours"])
async def test_it_is_never_sent_after_its_time_whatever_it_waited_for(site, providers, obstacle):
    async with run_application(site, channels=WITH_FALLBACK) as daemon:
        providers["mail"].answer = Outcome.try_later("451")
        if obstacle == "pause":
            await daemon.post("/v1/channels/mail/pause")
        elif obstacle == "quiet hours":
            await start_quiet_hours(daemon, "ana")
        await change(daemon, "ana", addresses={"mail": "ana@", "chat": "ana"})
        event = await reset(daemon, type="payslip", expire_after="15m", channels="mail")
        if obstacle != "downtime":
            await daemon.advance(15 * 60)
            assert not is_stored(site, SECRET)
    site.clock.advance(15 * 60)
    providers["mail"].answer = None
    async with site.run() as daemon:
        await daemon.post("/v1/channels/mail/resume")
        await daemon.advance(DAY)
        assert await daemon.fate(event, channel="mail") == ("dead", "expired")
        assert ("failed", "expired") in await feedback(daemon, "reason")
        assert (await replay(daemon))["replayed"] == 0
        await daemon.advance(DAY)
        assert not is_stored(site, SECRET)
    assert providers["mail"].sent == providers["chat"].sent == []


async def test_several_that_have_waited_leave_one_by_one(site, providers):
    async with run_application(site) as daemon:
        await start_quiet_hours(daemon, "ana")
        for kind in ("payslip", "payslip", "news", "news"):
            await reset(daemon, type=kind)
        await daemon.advance(4 * HOUR)
        await daemon.advance(1)
        assert sorted(len(each.message.events) for each in providers["mail"].sent) == [1, 1, 2]
        assert site.query("SELECT * FROM sensitive_contents") == []


async def test_a_scheduled_one_is_kept_for_whoever_joins_and_wiped_when_cancelled(site, providers):
    async with run_application(site) as daemon:
        later = daemon.clock.now() + DAY
        await reset(daemon, "group:new", send_at=later)
        cancelled = await reset(daemon, send_at=later, payload={"token": "another-secret"})
        await daemon.post("/v1/events/cancel", {"ids": [cancelled]})
        await daemon.advance(HOUR)
        assert not is_stored(site, "another-secret")
        await change(daemon, "ana", groups=["new"])
        await daemon.advance(DAY - HOUR)
        await daemon.advance(1)
        assert providers["mail"].titles == [f"Reset {SECRET}"]
        assert not is_stored(site, SECRET)


async def test_it_stays_sensitive_when_its_type_no_longer_is(site, providers):
    async with run_application(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        event = await reset(daemon)
        await reload(site, daemon, server={})
        assert SECRET not in await everything_shown(daemon, event)
        await daemon.post("/v1/channels/mail/resume")
        await daemon.advance(1)
        assert providers["mail"].titles == [f"Reset {SECRET}"]
        assert not is_stored(site, SECRET)


async def test_what_would_outlast_the_wipe_is_refused(site):
    async with run_application(site) as daemon:
        first, plain = await reset(daemon), await daemon.send("Plain", to="ana")
        for field, value in {
            "attachments": [inline()],
            "actions": [{"id": "yes"}],
            "alert": {"key": "disk"},
            "replaces": plain,
        }.items():
            assert await refusal(daemon, type="reset", to="ana", **{field: value}) == (422, field)
        assert await refusal(daemon, title="Again", replaces=first) == (422, "replaces")


async def test_another_protocol_cannot_send_it_under_a_plain_type(site):
    types = TYPES | {"code": saying("Code", sensitive=True, schema={"required": ["code"]})}
    async with run_application(site, types=types) as daemon:
        assert (await daemon.http.post("/code", content=SECRET)).is_client_error
        assert (await daemon.http.post("/payslip", content=SECRET)).is_success
        await daemon.advance(1)
        assert not is_stored(site, SECRET)


async def test_an_idempotency_key_works_and_keeps_no_hash_to_guess_against(site):
    async with run_application(site) as daemon:
        headers = {"Idempotency-Key": "once"}
        assert await reset(daemon, headers=headers) == await reset(daemon, headers=headers)
        other = {"type": "reset", "to": "ana", "payload": {"token": "123456"}}
        assert await refusal(daemon, headers, **other) == (409, "Idempotency-Key")
        assert site.query("SELECT length(fingerprint) FROM idempotency_keys") == [(3,)]


async def test_deleting_its_recipient_wipes_it(site):
    async with run_application(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        await reset(daemon)
        await daemon.call("DELETE", "/v1/recipients/ana")
        assert not is_stored(site, SECRET)


@pytest.mark.sqlite_only
async def test_a_backup_leaves_it_out(site):
    async with run_application(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        await reset(daemon)
        archive = io.BytesIO((await daemon.http.post("/v1/backup")).content)
        with tarfile.open(fileobj=archive) as backup:
            copies = [backup.extractfile(each).read() for each in backup if each.isfile()]
        assert any(b"ana@" in copy for copy in copies)
        assert not any(SECRET.encode() in copy for copy in copies)
        assert is_stored(site, SECRET)


@pytest.mark.sqlite_only
async def test_no_stray_copy_stays_among_many_that_come_and_go(site, providers):
    chance = random.Random(1)
    providers["mail"].answer = lambda _: chance.choice([Outcome.try_later("451"), None])
    async with run_application(site) as daemon:
        for _ in range(4):
            tokens = [f"{SECRET}{'x' * chance.randrange(600)}" for _ in range(60)]
            batch = [{"type": "payslip", "to": "ana", "payload": {"token": t}} for t in tokens]
            await daemon.post("/v1/events/batch", batch)
            await daemon.advance(20)
        providers["mail"].answer = None
        await daemon.advance(HOUR)
        await daemon.advance(1)
        assert len(providers["mail"].sent) == 240
        assert not is_stored(site, SECRET)


@pytest.mark.sqlite_only
async def test_a_crash_between_the_wipe_and_the_cleaning_is_made_up_for(site):
    async with run_application(site) as daemon:
        await reset(daemon, payload={"token": "the first"})
        await reset(daemon)
        assert site.query("SELECT * FROM sensitive_contents") == []
        crash(daemon)
        files = {path: path.read_bytes() for path in site.state_dir.glob("tidings.db*")}
    for path, content in files.items():
        path.write_bytes(content)
    assert any(SECRET.encode() in content for content in files.values())
    async with site.run():
        assert not is_stored(site, SECRET)


async def test_without_an_audience_it_does_not_go_to_the_channels_own_addresses(site, providers):
    types = {"reset": saying("Code", sensitive=True, channels=["mail"])}
    async with run_application(site, types=types, channels={"mail": letters(to=["ops"])}) as daemon:
        assert await refusal(daemon, type="reset") == (422, "to")
        await daemon.send(type="reset", channels="mail")
    assert [each.address for each in providers["mail"].sent] == ["ops"]


async def test_of_a_mail_no_hash_is_kept_that_would_give_away_its_code(site):
    types = {"login": saying("Code", sensitive=True, to=["ana"])}
    async with run_application(site, types=types, keys=key("login", "publish")) as daemon:
        mail, headers = b"Subject: Code\n\n483920", as_key("login") | {"Idempotency-Key": "a"}
        ids = [await daemon.post("/v1/inbound/mail", content=mail, headers=headers) for _ in "12"]
        assert ids[0] == ids[1]
        assert not is_stored(site, hashlib.sha256(b"a\n" + mail).hexdigest())


@pytest.mark.parametrize(("age", "sent"), [(60, 1), (1000, 0)])
async def test_it_goes_stale_in_the_spool_too(site, providers, age, sent):
    types = {"local": saying("Code", sensitive=True, expire_after="15m", to=["ana"])}
    async with run_application(site, types=types):
        spool = site.state_dir / IN_STATE_DIR
    write_mail(spool, new_mail_id(), Envelope("cron", ["root"]), b"Subject: Code\n\n483920")
    [path] = spool.iterdir()
    os.utime(path, (time.time() - age,) * 2)
    async with site.run() as daemon:

        async def is_taken():
            return not path.exists()

        await eventually(is_taken)
        await daemon.settle()
    assert len(providers["mail"].sent) == sent
