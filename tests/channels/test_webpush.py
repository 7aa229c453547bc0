import asyncio
import json
import logging
import time
from dataclasses import replace
from email.utils import formatdate
from urllib.parse import unquote

import pytest

from daemon.channels import ChannelContext, OutcomeKind, Priority, Scope
from daemon.channels.context import MemoryState
from daemon.channels.webpush import WebPushChannel
from daemon.testing.faults import Fault
from daemon.testing.harness import make_message, open_channel
from daemon.testing.push import PushStandIn


@pytest.fixture
async def service():
    async with PushStandIn() as service:
        yield service


@pytest.fixture
async def channel(service):
    async with open_channel(WebPushChannel, service.settings) as channel:
        yield channel


@pytest.fixture
def device(service, channel):
    return channel.check_address(json.dumps(service.subscribe()))


async def test_the_browser_decrypts_what_the_preview_shows(service, channel, device):
    message = make_message(
        "Sauvegarde", "**Vu** [ici](https://example.org/a)", markdown=True,
        link="https://example.org/b", language="fr",
    )  # fmt: skip
    assert (await channel.send(message, device)).kind is OutcomeKind.SENT
    [push] = service.received
    assert push.payload == {
        "title": "Sauvegarde",
        "body": "Vu ici (https://example.org/a)",
        "url": "https://example.org/b",
        "tag": message.id,
        "priority": "normal",
        "lang": "fr",
        "timestamp": 1767323045000,
        "event_id": str(message.events[0].id),
    }
    assert json.loads(channel.preview(message)) == push.payload


async def test_priority_becomes_urgency(service, channel, device):
    for priority in Priority:
        await channel.send(make_message(priority=priority), device)
    urgencies = [push.headers["Urgency"] for push in service.received]
    assert urgencies == ["low", "normal", "high", "high"]


@pytest.mark.parametrize(("ttl", "header"), [("0", "1"), ("200ms", "1"), ("90m", "5400")])
async def test_ttl_is_whole_seconds_and_never_zero(service, ttl, header):
    async with open_channel(WebPushChannel, service.settings | {"ttl": ttl}) as channel:
        await channel.send(make_message(), json.dumps(service.subscribe()))
    assert service.received[0].headers["TTL"] == header


async def test_an_event_that_goes_stale_sooner_is_not_kept_for_an_offline_device(service):
    message = make_message()
    message = replace(message, events=(replace(message.events[0], expire_after=600),))
    async with open_channel(WebPushChannel, service.settings) as channel:
        await channel.send(message, json.dumps(service.subscribe()))
    assert service.received[0].headers["TTL"] == "600"


async def test_the_key_is_made_once_and_outlives_the_instance(service):
    state = MemoryState()
    settings = WebPushChannel.settings_model.model_validate(service.settings)
    racing = [WebPushChannel(settings, ChannelContext("push", state=state)) for _ in range(3)]
    [key] = set(await asyncio.gather(*(channel.subscription_key() for channel in racing)))
    context = ChannelContext("push", state=state)
    async with open_channel(WebPushChannel, service.settings, context) as later:
        outcome = await later.send(make_message(), json.dumps(service.subscribe(key)))
    assert outcome.kind is OutcomeKind.SENT


async def test_a_damaged_key_is_reported_and_never_replaced(service):
    context = ChannelContext("push")
    await context.state.set("vapid_key", "damaged")
    with pytest.raises(ValueError, match="PEM"):
        async with open_channel(WebPushChannel, service.settings, context):
            pass
    assert await context.state.get("vapid_key") == "damaged"


async def test_each_service_has_its_own_token_and_breaker(service):
    async with PushStandIn() as other:
        settings = service.settings | {
            "allow_origins": [service.url, other.url],
            "subject": "https://example.org:8443/contact/",
        }
        async with open_channel(WebPushChannel, settings) as channel:
            for each in (service, other, service):
                address = json.dumps(each.subscribe())
                assert channel.breaker_key(address) == each.url
                assert (await channel.send(make_message(), address)).kind is OutcomeKind.SENT
    first, second = service.received
    assert first.headers["Authorization"] == second.headers["Authorization"]
    assert other.received[0].claims["aud"] == other.url


@pytest.mark.parametrize("letter", ["a", "é", "🎉", '"', "\x01"])
async def test_a_long_message_is_cut_to_fit(service, channel, device, letter):
    message = make_message(letter * 5000, letter * 5000, link="https://example.org/x")
    assert (await channel.send(message, device)).kind is OutcomeKind.SENT
    [push] = service.received
    assert 4096 - 6 < int(push.headers["Content-Length"]) <= 4096
    assert push.payload["title"].strip(letter) == push.payload["body"].strip(letter) == " […] "
    assert push.payload["url"] == "https://example.org/x"
    assert service.requests == 1


async def test_a_link_that_cannot_fit_is_shown_cut_and_the_text_arrives(service, channel, device):
    message = make_message(link="https://example.org/" + "é" * 2000)
    assert (await channel.send(message, device)).kind is OutcomeKind.SENT
    [push] = service.received
    assert push.payload["url"] is None
    assert (
        push.payload["body"].replace("é", "") == "42 files were saved.\nhttps://example.org/ […] "
    )


async def test_a_device_that_is_off_for_a_weekend_still_gets_it(service, channel, device):
    await channel.send(make_message(), device)
    assert service.received[0].headers["TTL"] == str(5 * 86400)


async def test_firefox_on_android_gets_a_shorter_form(service, channel, device):
    service.most_bytes = 3015
    assert (await channel.send(make_message(body="é" * 1800), device)).kind is OutcomeKind.SENT
    assert "é […] é" in service.received[0].payload["body"]
    too_long = make_message(link="https://example.org/" + "a" * 3000)
    assert (await channel.send(too_long, device)).kind is OutcomeKind.SENT
    assert service.requests == 4


@pytest.mark.parametrize(
    ("kind", "statuses"),
    [
        (OutcomeKind.SENT, [200, 201, 202]),
        (OutcomeKind.ADDRESS_GONE, [404, 410]),
        (OutcomeKind.THROTTLED, [406, 429]),
        (OutcomeKind.REJECTED, [400, 413]),
        (OutcomeKind.TRY_LATER, [301, 401, 403, 405]),
        (OutcomeKind.CHANNEL_FAULT, [408, 500, 502, 503]),
    ],
)
async def test_the_status_says_whose_fault_it_was(service, channel, device, kind, statuses):
    for status in statuses:
        service.answer_next(status)
        assert (await channel.send(make_message(), device)).kind is kind, status
    assert service.requests == len(statuses)


async def test_an_unsubscribed_browser_is_gone(service, channel, device):
    service.unsubscribe(json.loads(device))
    assert (await channel.send(make_message(), device)).kind is OutcomeKind.ADDRESS_GONE


@pytest.mark.parametrize("status", [406, 429, 503])
async def test_retry_after_holds_back_the_whole_service(service, channel, device, status):
    async def wait_for(value):
        service.answer_next(status, headers={"Retry-After": value})
        outcome = await channel.send(make_message(), device)
        assert outcome.scope is Scope.SERVICE
        return outcome.wait

    assert await wait_for("120") == 120
    assert await wait_for(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=30)
    assert await wait_for("9" * 400) == 86400
    for useless in ("", "0", "-5", "soon", formatdate(0), "Fri, 01 Jan 99999999999 00:00:00 GMT"):
        assert await wait_for(useless) is None


async def test_one_stale_subscription_never_counts_against_the_service(service, channel):
    stale = json.dumps(service.subscribe("another-key"))
    for _ in range(6):
        assert (await channel.send(make_message(), stale)).kind is OutcomeKind.TRY_LATER


async def test_refusals_for_everybody_are_our_fault_until_one_push_works(service, channel, device):
    async def refused():
        service.answer_next(401, '{"code": 401, "errno": 109}')
        return (await channel.send(make_message(), json.dumps(service.subscribe()))).kind

    kinds = [await refused() for _ in range(4)]
    assert kinds == [OutcomeKind.TRY_LATER] * 2 + [OutcomeKind.CHANNEL_FAULT] * 2
    await channel.send(make_message(), device)
    assert {await refused() for _ in range(4)} == {OutcomeKind.TRY_LATER}


async def test_a_refused_subject_is_a_channel_fault_that_names_it(service, channel, device):
    service.answer_next(403, '{"reason":"BadJwtToken"}')
    outcome = await channel.send(make_message(), device)
    assert outcome.kind is OutcomeKind.CHANNEL_FAULT
    assert "BadJwtToken" in outcome.detail
    assert "`subject`" in outcome.hint


async def test_microsofts_reason_is_read_from_the_headers(service, channel, device):
    service.answer_next(400, headers={"X-WNS-ERROR-DESCRIPTION": "Ttl value conflicts"})
    assert (await channel.send(make_message(), device)).detail == "HTTP 400 Ttl value conflicts"


async def test_a_redirect_is_not_followed(service, channel, device):
    async with PushStandIn() as elsewhere:
        service.answer_next(307, headers={"Location": elsewhere.subscribe()["endpoint"]})
        assert (await channel.send(make_message(), device)).kind is OutcomeKind.TRY_LATER
        assert elsewhere.requests == 0


async def test_an_origin_that_is_no_longer_allowed_gets_no_request(service, device):
    async with open_channel(WebPushChannel, service.settings | {"allow_origins": []}) as edited:
        outcome = await edited.send(make_message(), device)
    assert outcome.kind is OutcomeKind.REJECTED
    assert "`allow_origins`" in outcome.detail
    assert service.requests == 0


async def test_only_a_cut_line_leaves_the_outcome_uncertain(service, channel, device):
    service.fault = Fault.CUT
    cut = await channel.send(make_message(), device)
    await service.stop()
    refused = await channel.send(make_message(), device)
    assert cut.kind is refused.kind is OutcomeKind.CHANNEL_FAULT
    assert (cut.uncertain, refused.uncertain) == (True, False)


async def test_no_echo_of_the_endpoint_is_kept_or_logged(service, channel, device, caplog):
    caplog.set_level(logging.DEBUG)
    endpoint = json.loads(device)["endpoint"]
    token, query = endpoint.rpartition("/")[2].split("?t=")
    for echo in (endpoint, endpoint.replace("/", "\\/"), token, token[:12], unquote(query)):
        service.answer_next(410, f"no such device: {echo} (expired)")
        outcome = await channel.send(make_message(), device)
        assert outcome.detail == "HTTP 410 no such device: … (expired)"
    assert token not in caplog.text


@pytest.mark.parametrize("start", [b"", b"HTTP/1.1 400 No\r\nA: "], ids=["not HTTP", "half"])
async def test_a_broken_answer_that_echoes_the_endpoint_is_not_quoted(service, start):
    async def echo(reader, writer):
        writer.write(start + await reader.readline() + b"B: c\r\n")
        await reader.read(8192)
        writer.close()

    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        address = json.dumps(service.subscribe() | {"endpoint": f"{origin}/private-token"})
        settings = service.settings | {"allow_origins": origin}
        async with open_channel(WebPushChannel, settings) as channel:
            outcome = await channel.send(make_message(), address)
    assert outcome.kind is OutcomeKind.CHANNEL_FAULT
    assert "private-token" not in outcome.detail
