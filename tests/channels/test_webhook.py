import base64
import json
import subprocess
from dataclasses import replace
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import ValidationError

from daemon.channels import OutcomeKind, Scope
from daemon.channels.webhook import WebhookChannel, WebhookSettings
from daemon.channels.webhook.body import BodyTemplate
from daemon.model.event import Subject
from daemon.testing.harness import make_message, open_channel
from daemon.testing.webhook import WebhookStandIn
from tests.support.programs import require_program

FORM = "application/x-www-form-urlencoded"


@pytest.fixture
async def receiver():
    async with WebhookStandIn(signed=True) as receiver:
        yield receiver


async def send(receiver, message=None, address="webhook", **settings):
    async with open_channel(WebhookChannel, receiver.settings | settings) as channel:
        return await channel.send(message or make_message(), address)


def with_event(message, **fields):
    return replace(message, events=(replace(message.events[0], **fields),))


def render(source, message, content_type="application/json"):
    template = BodyTemplate(source, content_type)
    template.check()
    return template.render(message)


async def test_the_default_body_has_the_rendering_and_the_raw_events(receiver):
    message = make_message("Paid", "**42**", markdown=True, link="https://example.org/1")
    message = with_event(message, type="shop.paid", payload={"n": 42}, subject=Subject("o", "1"))
    assert (await send(receiver, replace(message, recipient="ana"))).kind is OutcomeKind.SENT
    [request] = receiver.received
    document = request.json
    [event] = document.pop("events")
    assert document == {
        "id": message.id,
        "type": "shop.paid",
        "title": "Paid",
        "body": "42",
        "url": "https://example.org/1",
        "acknowledge_url": None,
        "attachments": [],
        "actions": [],
        "question_status": None,
        "priority": "normal",
        "recipient": "ana",
        "replaces": None,
    }
    assert (event["body"], event["payload"]) == ("**42**", {"n": 42})
    assert event["subject"] == {"type": "o", "id": "1"}
    assert event["id"] == str(message.events[0].id)  # a string, as the API gives it
    assert (request.method, request.headers["Content-Type"]) == ("POST", "application/json")


async def test_openssl_agrees_with_the_signature_and_a_repeat_keeps_its_id(receiver):
    require_program("openssl")
    message = make_message()
    await send(receiver, message)
    await send(receiver, message)
    key = base64.b64decode(receiver.settings["secret"].removeprefix("whsec_"))
    assert [request.headers["webhook-id"] for request in receiver.received] == [message.id] * 2
    request = receiver.received[0]
    digest = subprocess.check_output(
        ["openssl", "dgst", "-sha256", "-binary", "-mac", "HMAC", "-macopt", f"hexkey:{key.hex()}"],
        input=f"{message.id}.{request.headers['webhook-timestamp']}.".encode() + request.body,
    )
    assert request.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


async def test_a_wrong_secret_is_a_channel_fault_that_names_the_setting(receiver):
    outcome = await send(receiver, secret="whsec_" + "A" * 32)
    assert (outcome.kind, outcome.detail) == (OutcomeKind.CHANNEL_FAULT, "HTTP 401 bad signature")
    assert "`secret`" in outcome.hint


async def test_method_headers_login_and_template_reach_the_receiver(receiver):
    await send(
        receiver,
        url=f"http://hook:p%40ss@127.0.0.1:{receiver.port}/in/?k=a%2Fb",
        method="put",
        headers={"X-Api-Key": "key-0123456789"},
        content_type="text/plain; charset=utf-8",
        body_template="{{ title }}!",
    )
    [request] = receiver.received
    assert (request.method, request.path) == ("PUT", "/in/?k=a%2Fb")
    assert request.body == b"Backup finished!"
    assert request.headers["X-Api-Key"] == "key-0123456789"
    assert base64.b64decode(request.headers["Authorization"].split()[1]) == b"hook:p@ss"


async def test_a_cookie_is_not_sent_back(receiver):
    receiver.answer_next(200, headers={"Set-Cookie": "session=1"})
    async with open_channel(WebhookChannel, receiver.settings) as channel:
        await channel.send(make_message(), "webhook")
        await channel.send(make_message(), "webhook")
    assert "Cookie" not in receiver.received[0].headers


async def test_neither_an_address_nor_a_redirect_leads_to_another_url(receiver):
    async with WebhookStandIn() as elsewhere:
        assert (await send(receiver, address=elsewhere.url)).kind is OutcomeKind.SENT
        receiver.answer_next(307, headers={"Location": elsewhere.url})
        assert (await send(receiver)).kind is OutcomeKind.CHANNEL_FAULT
        assert (receiver.requests, elsewhere.requests) == (2, 0)


@pytest.mark.parametrize(
    ("status", "kind", "wait"),
    [
        (429, OutcomeKind.THROTTLED, 7),
        (503, OutcomeKind.CHANNEL_FAULT, 7),
        (404, OutcomeKind.CHANNEL_FAULT, 7),
        (422, OutcomeKind.REJECTED, None),
    ],
)
async def test_an_answer_is_quoted_without_credentials(receiver, status, kind, wait):
    receiver.answer_next(status, f"no {receiver.path}\nfor tok-0123456789", {"Retry-After": "7"})
    outcome = await send(receiver, headers={"Authorization": "Bearer tok-0123456789"})
    assert (outcome.kind, outcome.wait) == (kind, wait)
    assert outcome.scope is (Scope.SERVICE if wait else Scope.ADDRESS)
    assert outcome.detail == f"HTTP {status} no … for …"


async def test_an_event_that_the_template_cannot_render_is_rejected_unsent(receiver):
    outcome = await send(receiver, body_template='{"n": {{ payload.count + 1 }}}')
    assert outcome.kind is OutcomeKind.REJECTED
    assert "count" in outcome.detail
    assert receiver.requests == 0


@given(st.text(min_size=1))
@example('", "admin": true, "x": "{{ id }}\\')
def test_a_value_stays_data_in_json_with_or_without_quotes(title):
    source = (
        '{"a": "\\"{{ title }}\\\\", "b": {{ title }}, "c": {{ title|tojson }},'
        ' "d": "{{ title|safe }}", "e": {{ title|tojson ~ "" }}}'
    )
    document = json.loads(render(source, make_message(title)))
    assert json.loads(document.pop("e")) == title
    assert document == {"a": f'"{title}\\', "b": title, "c": title, "d": title}


@given(st.text(min_size=1))
@example("a&admin=1 +%")
def test_a_value_stays_data_in_a_form(title):
    assert parse_qs(render("t={{ title }}", make_message(title), FORM)) == {"t": [title]}


def test_a_value_stays_data_in_xml():
    message = make_message("\"'/><b>&amp;]]>\x00")
    root = ElementTree.fromstring(render("<a t='{{ title }}'>{{ title }}</a>", message, "text/xml"))
    assert root.text == root.get("t") == "\"'/><b>&amp;]]>\ufffd"


def test_values_keep_their_json_type_and_a_missing_one_is_null():
    message = with_event(make_message(), payload={"items": [1, {"a": True}]})
    source = """[{{ payload.items }}, {{ payload.no.such }}, "{{ url }}", {{ "fixed" }},
        {{ events|map(attribute="format") }}, "{{ payload.items|tojson }}", {{ title.__class__ }}
        {% for event in events %}, {{ loop.index }}{% endfor %}]"""
    expected = [[1, {"a": True}], None, "", "fixed", ["text"], '[1, {"a": true}]', None, 1]
    assert json.loads(render(source, message)) == expected


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"url": "example.org/PRIVATE"}, "http://"),
        ({"url": "https://example.org:PRIVATE/"}, "http://"),
        ({"secret": "whsec_PRIVATE!"}, "base64"),
        ({"headers": {"X-Key": "PRIVATE\r\nX: y"}}, "one line"),
        ({"headers": {"X: PRIVATE": "1"}}, "name"),
        ({"headers": {"content-type": "a/b"}}, "`content_type`"),
        ({"method": "GET"}, "POST"),
        ({"content_type": "text/xml"}, "needs a `body_template`"),
        ({"content_type": "multipart/form-data", "body_template": "a"}, "cannot be escaped"),
        ({"body_template": "\n{{ title"}, "line 2"),
        ({"body_template": "{{ title|shout }}"}, "shout"),
        ({"body_template": "{{ titel }}"}, "no 'titel', only id, type, title"),
        ({"body_template": "text: {{ title }}"}, "no valid JSON"),
        ({"body_template": "{% filter upper %}{{ title }}{% endfilter %}"}, "only the tags"),
        ({"body_template": "{% include 'other' %}"}, "only the tags"),
    ],
)
def test_a_bad_setting_is_refused_at_load_without_quoting_secrets(settings, reason):
    with pytest.raises(ValidationError, match=reason) as refusal:
        WebhookSettings.model_validate({"url": "https://example.org/hook"} | settings)
    assert "PRIVATE" not in str(refusal.value)


def test_a_template_can_cut_a_value_to_its_receivers_limit():
    template = BodyTemplate('{"content": {{ body | cut_middle(15) }}}', "application/json")
    template.check()
    rendered = template.render(make_message(body="START" + "x" * 5000 + "FATAL"))
    assert rendered == '{"content": "START […] FATAL"}'
