"""What a report does to its delivery and its address."""

import asyncio

import pytest

from daemon.channels import Outcome
from daemon.testing.smtp import SmtpStandIn
from tests.bounces.support import ANA, BEN, QUOTED, blocked, hand_in, report, tables_with
from tests.catalog.support import declare, saying
from tests.support.people import got, reload, replay, start_quiet_hours
from tests.support.scripted import message_id_of, scripted_mail
from tests.support.site import bearer, eventually

BOUNCED, SENT, OFF = ("dead", "bounced"), ("sent", "accepted"), ("skipped", "address_off")
NORTH = {"Tidings-Tenant": "north"}


async def bounce_one(daemon, relay, **fields):
    event = await daemon.mail(**fields)
    [address] = (mail := relay.received[-1]).recipients
    assert await hand_in(daemon, report(mail.message_id, address)) == "blocked"
    return event


async def fate_of_next(daemon, **fields):
    return await daemon.fate(await daemon.mail("Next", **fields), channel="mail")


async def test_a_bad_address_marks_the_delivery_falls_back_and_gets_no_more_mail(
    run, site, relay, providers, capfd
):
    async with run() as daemon:
        event = await bounce_one(daemon, relay)
        [delivery] = await daemon.deliveries(event, channel="mail")
        assert (delivery["status"], delivery["reason"]) == BOUNCED
        assert delivery["detail"] == f"550 5.1.1 <{ANA}> is refused"
        assert [each["outcome"] for each in delivery["attempts"]] == ["sent", "bounced"]
        assert await blocked(daemon) == [ANA]
        assert await fate_of_next(daemon) == OFF
        assert await fate_of_next(daemon, to="ben") == SENT
        assert "address_off" in str(await daemon.get("/v1/recipients/ana/channels"))
    assert got(providers["chat"]) == [("@ana", "Hello"), ("@ana", "Next")]
    assert [mail.recipients for mail in relay.received] == [[ANA], [BEN]]
    assert tables_with(site, QUOTED) == []
    assert QUOTED not in capfd.readouterr().err


async def test_only_a_bad_address_code_blocks(run, relay, providers):
    cases = dict.fromkeys(["5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1"], "blocked")
    cases |= dict.fromkeys(["5.2.2", "5.7.1", "5.3.4", "5.1.8", "4.4.7", "4.1.1", ""], "bounced")
    async with run() as daemon:
        for status, result in cases.items():
            event = await daemon.mail()
            raw = report(relay.received[-1].message_id, status=status)
            assert await hand_in(daemon, raw) == result, status
            assert await daemon.fate(event, channel="mail") == BOUNCED
            cleared = await daemon.http.delete(f"/v1/bounces/{ANA}")
            assert cleared.status_code == (204 if result == "blocked" else 404)
    assert len(got(providers["chat"])) == len(cases)


async def test_a_bad_address_code_in_words_about_something_else_blocks_nothing(run, relay):
    async with run() as daemon:
        for status, words in [
            ("5.1.1", "550 5.1.1 <bounces@example.org>: Sender address rejected: User unknown"),
            ("5.2.1", "550 5.2.1 The user is receiving mail at a rate that prevents delivery"),
            ("5.2.1", "550 5.2.1 Mailbox full"),
        ]:
            await daemon.mail()
            raw = report(relay.received[-1].message_id, status=status, words=words)
            assert await hand_in(daemon, raw) == "bounced"
        assert await blocked(daemon) == []


async def test_a_delay_is_noted_once_and_a_success_not_at_all(run, relay, providers):
    async with run() as daemon:
        event = await daemon.mail()
        own = relay.received[0].message_id
        late = report(own, status="4.4.1", action="delayed")
        assert [await hand_in(daemon, late) for _ in range(2)] == ["delayed", "ignored"]
        for action in ("delivered", "relayed", "expanded"):
            assert await hand_in(daemon, report(own, action=action)) == "ignored"
        [delivery] = await daemon.deliveries(event, channel="mail", status="sent")
        assert [each["outcome"] for each in delivery["attempts"]] == ["sent", "delayed"]
        assert (await blocked(daemon), got(providers["chat"])) == ([], [])
        assert await hand_in(daemon, report(own, status="4.4.1")) == "bounced"


async def test_a_forged_report_does_nothing(run, relay, providers):
    async with run() as daemon:
        event = await daemon.mail(to=["ana", "ben"])
        anas, bens = sorted(relay.received, key=lambda mail: mail.recipients)
        name, bens_signature = anas.message_id.split(".")[0], bens.message_id.split(".")[1][:20]
        number = name[1:].split("-")[0]
        for message_id, to in [
            (f"{name}@example.org>", ""),
            (f"{name}.{'0' * 20}@example.org>", ""),
            (f"{name}.{bens_signature}@example.org>", ""),
            ("<1@example.org>", f"bounces+{number}.{bens_signature}@example.org"),
            ("<1@example.org>", f"bounces+{'9' * 17}.{bens_signature}@example.org"),
            (bens.message_id, ""),  # Ben knows his own, and names Ana.
        ]:
            assert await hand_in(daemon, report(message_id), params={"to": to}) == "ignored"
        assert {d["status"] for d in await daemon.deliveries(event, channel="mail")} == {"sent"}
        assert got(providers["chat"]) == []
        # With his own return path he can fail his own delivery, but block nobody else.
        assert await hand_in(daemon, report("<1@x>"), params={"to": bens.sender}) == "bounced"
        assert await daemon.fate(event, channel="mail", recipient="ana") == SENT
        assert await blocked(daemon) == []


async def test_a_repeat_does_nothing_even_after_the_address_was_cleared(run, relay, providers):
    async with run() as daemon:
        event = await bounce_one(daemon, relay)
        await daemon.call("DELETE", f"/v1/bounces/{ANA}")
        assert await hand_in(daemon, report(relay.received[0].message_id)) == "ignored"
        [delivery] = await daemon.deliveries(event, channel="mail")
        assert (len(delivery["attempts"]), await blocked(daemon)) == (2, [])
    assert got(providers["chat"]) == [("@ana", "Hello")]


async def test_a_dead_member_of_an_alias_does_not_block_the_alias(run, relay):
    async with run() as daemon:
        await daemon.mail()
        raw = report(relay.received[0].message_id, "left@example.net", original=ANA)
        assert await hand_in(daemon, raw) == "bounced"
        assert (await blocked(daemon), await fate_of_next(daemon)) == ([], SENT)


async def test_letter_case_makes_no_difference(run, relay):
    async with run() as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"email": "Ana@example.net"}})
        await daemon.mail()
        raw, to = report("<1@x>", ANA.upper()), relay.received[0].sender.upper()
        assert await hand_in(daemon, raw, params={"to": to}) == "blocked"
        await daemon.put("/v1/recipients/ben", {"addresses": {"email": "aNA@Example.net"}})
        assert await fate_of_next(daemon, to="ben") == OFF
        await daemon.call("DELETE", "/v1/bounces/ANA@EXAMPLE.NET")
        assert await fate_of_next(daemon, to="ben") == SENT


async def test_a_block_outlasts_saving_an_edit_a_bulk_replay_and_a_restart(run, site, relay):
    async with run() as daemon:
        await bounce_one(daemon, relay)
        await daemon.mail("Before the restart", to="ben")
        await daemon.put("/v1/recipients/ana", {"addresses": {"email": ANA}})
        channels = site.config["channels"]
        edited = channels["mail"] | {"helo_name": "other.example.org"}
        await reload(site, daemon, channels=channels | {"mail": edited})
        await daemon.post("/v1/channels/mail/reset")
        assert (await replay(daemon))["replayed"] == 0
    async with run() as daemon:
        assert await fate_of_next(daemon) == OFF
        assert await hand_in(daemon, report(relay.received[1].message_id, BEN)) == "blocked"
    assert len(relay.received) == 2


@pytest.mark.parametrize("way", ["new address", "clear", "replay by id", "test"])
async def test_what_lets_mail_go_again(run, relay, way):
    async with run() as daemon:
        [dead] = await daemon.deliveries(await bounce_one(daemon, relay), channel="mail")
        await daemon.call(
            *{
                "new address": ("PUT", "/v1/recipients/ana", {"addresses": {"email": "a@b.test"}}),
                "clear": ("DELETE", f"/v1/bounces/{ANA}"),
                "replay by id": ("POST", "/v1/dead-letters/replay", {"ids": [dead["id"]]}),
                "test": ("POST", "/v1/channels/mail/test", {"to": "ana"}),
            }[way]
        )
        assert await fate_of_next(daemon) == SENT
        assert await blocked(daemon) == ([ANA] if way == "new address" else [])


async def test_what_an_address_has_missed_can_be_replayed_once_it_is_cleared(run, relay):
    async with run({"fallback": None}) as daemon:
        await bounce_one(daemon, relay)
        await daemon.mail("Missed")
        await daemon.call("DELETE", f"/v1/bounces/{ANA}")
        await daemon.settle()
        assert (await replay(daemon))["replayed"] == 2
        assert await hand_in(daemon, report(relay.received[0].message_id)) == "blocked"
    assert sorted(mail.subject for mail in relay.received) == ["Hello", "Hello", "Missed"]


async def test_mail_that_is_already_queued_is_stopped_and_falls_back(run, relay, providers):
    async with run() as daemon:
        await daemon.mail()
        await daemon.post("/v1/channels/mail/pause")
        queued = await daemon.mail("Queued")
        await hand_in(daemon, report(relay.received[0].message_id))
        await daemon.post("/v1/channels/mail/resume")
        await daemon.settle()
        assert await daemon.fate(queued, channel="mail") == ("dead", "address_gone")
    assert (len(relay.received), providers["chat"].titles) == (1, ["Hello", "Queued"])


async def test_a_bounced_digest_marks_all_its_events_and_falls_back_as_one(run, relay, providers):
    async with run() as daemon:
        await start_quiet_hours(daemon, "ana")
        events = [await daemon.mail(title) for title in ("One", "Two")]
        await daemon.advance(3 * 3600)
        [mail] = relay.received
        assert await hand_in(daemon, report(mail.message_id)) == "blocked"
        assert [await daemon.fate(event, channel="mail") for event in events] == [BOUNCED] * 2
    assert got(providers["chat"]) == [("@ana", "One", "Two")]


@pytest.mark.parametrize("is_accepted", [True, False])
async def test_a_bounce_that_comes_before_the_relays_answer_waits_for_it(
    run, providers, monkeypatch, is_accepted
):
    waiting, sleep = asyncio.Event(), asyncio.sleep

    class Sleeper:
        @staticmethod
        async def sleep(seconds):
            waiting.set()
            await sleep(seconds)

    monkeypatch.setattr("daemon.queue.bounces.anyio", Sleeper)
    (mail := providers["mail"]).hanging = True
    channel = scripted_mail(fallback="chat")
    async with run(channels={"mail": channel}) as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": ANA, "chat": "@ana"}})
        event = await daemon.mail()
        raw = report(message_id_of((await eventually(lambda: mail.tries))[0].message))
        with monkeypatch.context() as patch:
            patch.setattr("daemon.queue.bounces._LOOKS", 1)
            assert (await daemon.http.post("/v1/bounces", content=raw)).status_code == 503
        waiting.clear()
        posting = asyncio.create_task(hand_in(daemon, raw))
        await waiting.wait()
        mail.release_all(None if is_accepted else Outcome.channel_fault("cut", uncertain=True))
        assert await posting == "blocked"
        assert await hand_in(daemon, raw) == "ignored"
        await daemon.advance(60)
        reason = "bounced" if is_accepted else "address_gone"
        assert await daemon.fate(event, channel="mail") == ("dead", reason)
    assert (len(mail.tries), got(providers["chat"])) == (1, [("@ana", "Hello")])


@pytest.mark.parametrize(("status", "to_standby"), [("5.1.1", 0), ("5.7.1", 1)])
async def test_a_standby_relay_is_tried_unless_the_address_is_bad(
    run, relay, providers, status, to_standby
):
    async with SmtpStandIn() as other:
        standby = {"standby": other.settings | {"fallback": "chat"}}
        async with run({"fallback": "standby"}, standby) as daemon:
            await daemon.mail()
            await hand_in(daemon, report(relay.received[0].message_id, status=status))
    assert (len(other.received), len(got(providers["chat"]))) == (to_standby, 1 - to_standby)


async def test_a_block_is_one_tenants(run, relay):
    keys = {"pipe": {"token": "token-of-pipe"}, "shop": {"token": "token-of-shop", "role": "app"}}
    async with run(keys=keys) as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"email": ANA}}, headers=NORTH)
        await daemon.mail(headers=NORTH)
        raw, shop = report(relay.received[0].message_id), bearer("token-of-shop")
        assert await hand_in(daemon, raw, headers=bearer("token-of-pipe")) == "blocked"
        assert await blocked(daemon, headers=shop) == []
        assert (await daemon.http.delete(f"/v1/bounces/{ANA}", headers=shop)).status_code == 404
        assert await blocked(daemon, headers=NORTH) == [ANA]
        assert [await fate_of_next(daemon, headers=each) for each in ({}, NORTH)] == [SENT, OFF]


async def test_the_list_has_pages_and_clearing_is_recorded_without_the_address(run, relay):
    odd = "a/b+c@xn--mller-kva.example"
    async with run() as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"email": odd}})
        for name in ("ben", "ana"):
            await bounce_one(daemon, relay, to=name)
        first = await daemon.get("/v1/bounces", params={"limit": 1})
        assert [each["address"] for each in first["items"]] == [odd]
        assert await blocked(daemon, params={"before": first["next_cursor"]}) == [BEN]
        await daemon.call("DELETE", "/v1/bounces/a%2Fb+c@müller.example")
        assert await blocked(daemon) == [BEN]
        entry = (await daemon.get("/v1/audit"))["items"][0]
        assert (entry["action"], entry["target"]) == ("address.unblock", None)


async def test_erasing_a_person_leaves_no_trace_of_their_bounce(run, site, relay):
    async with run() as daemon:
        await bounce_one(daemon, relay)
        await daemon.call("DELETE", "/v1/recipients/ana")
        assert await hand_in(daemon, report(relay.received[0].message_id)) == "ignored"
        assert tables_with(site, ANA) == []


async def test_of_a_sensitive_mails_bounce_only_the_code_is_kept(run, site, relay):
    declare(site, {"reset": saying("Reset your password", sensitive=True)})
    async with run() as daemon:
        event = await daemon.mail(None, type="reset")
        raw = report(relay.received[0].message_id, status="5.7.1", words=f"554 blocked: {QUOTED}")
        assert await hand_in(daemon, raw) == "bounced"
        [delivery] = await daemon.deliveries(event, channel="mail")
        assert (delivery["detail"], tables_with(site, QUOTED)) == ("5.7.1", [])


async def test_erasing_one_who_shares_the_address_keeps_the_others_block(run, relay):
    async with run() as daemon:
        await daemon.mail()
        await hand_in(daemon, report(relay.received[0].message_id))
        await daemon.put("/v1/recipients/twin", {"addresses": {"email": ANA}})
        await daemon.call("DELETE", "/v1/recipients/twin")
        assert await blocked(daemon) == [ANA]
        await daemon.call("DELETE", "/v1/recipients/ana")
        assert await blocked(daemon) == []


async def test_an_earlier_delay_that_is_reported_again_is_ignored(run, relay):
    async with run() as daemon:
        await daemon.mail()
        delays = [report(relay.received[0].message_id, ANA, f"4.4.{n}", "delayed") for n in "121"]
        assert [await hand_in(daemon, each) for each in delays] == ["delayed", "delayed", "ignored"]
