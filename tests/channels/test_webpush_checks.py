"""Settings, subscriptions, payloads and tokens. Nothing here sends."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from daemon.channels import ChannelContext
from daemon.channels.webpush import WebPushChannel, WebPushSettings
from daemon.channels.webpush.payload import BRIDGED_BYTES, MOST_BYTES, build_payload
from daemon.channels.webpush.subscription import to_base64url
from daemon.channels.webpush.vapid import Signer
from daemon.testing.harness import make_message
from daemon.testing.push import PushStandIn

SUBJECT = "mailto:ops@example.org"
KEYS = PushStandIn().subscribe()["keys"]
CHANNEL = WebPushChannel(
    WebPushSettings(subject=SUBJECT, allow_origins=["HTTPS://Push.example.org:443/"]),
    ChannelContext("push"),
)


def address(endpoint="https://fcm.googleapis.com/fcm/send/PRIVATE", **keys):
    return json.dumps({"endpoint": endpoint, "expirationTime": None, "keys": KEYS | keys})


@pytest.mark.parametrize(
    ("setting", "value", "reason"),
    [
        ("subject", "ops@example.org", "mailto:"),
        ("subject", "http://example.org", "https://"),
        ("subject", "mailto: ops@example.org", "mailto:"),
        ("subject", "mailto:ops@localhost", "Apple"),
        ("subject", "mailto:ops@nas", "Apple"),
        ("subject", "mailto:ops@site.INVALID", "Apple"),
        ("subject", "https://localhost:8470/", "Apple"),
        ("allow_origins", ["push.example.org"], "scheme"),
        ("allow_origins", ["https://push.example.org/path"], "scheme"),
        ("allow_origins", ["https://push.example.org:99999"], "port"),
        ("to", ["ana"], "no addresses of its own"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_the_reason(setting, value, reason):
    with pytest.raises(ValidationError, match=f"(?s){setting}.*{reason}"):
        WebPushSettings.model_validate({"subject": SUBJECT, setting: value})


@pytest.mark.parametrize(
    "host",
    [
        "fcm.googleapis.com",
        "jmt17.google.com",
        "android.googleapis.com",
        "updates.push.services.mozilla.com",
        "web.push.apple.com",
        "wns2-par02p.notify.windows.com",
        "push.example.org",
    ],
)
def test_known_and_allowed_services_are_accepted(host):
    stored = CHANNEL.check_address(address(f"https://{host}/w/?token=a%2bb"))
    assert json.loads(stored)["endpoint"] == f"https://{host}/w/?token=a%2bb"
    assert CHANNEL.breaker_key(stored) == f"https://{host}"


@pytest.mark.parametrize(
    "start",
    [
        "http://fcm.googleapis.com",
        "https://fcm.googleapis.com:8443",
        "https://fcm.googleapis.com.example.org",
        "https://fcm.googleapis.com@example.org",
        "https://user@fcm.googleapis.com",
        "https://example.org\\@fcm.googleapis.com",
        "https://example.org#.push.apple.com",
        "https://example.org/.push.apple.com",
        "https://notpush.apple.com",
        "https://web.puſh.apple.com",
        "https://fcm.googleapis.com/\r\nHeader: x",
        "https://permanently-removed.invalid",
        "http://push.example.org",
        "https://push.example.org:444",
        "https://fcm.googleapis.com/" + "a" * 5000,
        "ftp://fcm.googleapis.com",
        "",
    ],
    ids=lambda start: start[:50],
)
def test_any_other_endpoint_is_refused_without_quoting_its_path(start):
    with pytest.raises(ValueError, match="endpoint") as refusal:
        CHANNEL.check_address(address(f"{start}/PRIVATE"))
    assert "private" not in str(refusal.value).lower()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (address(auth="AAAA"), "auth must be 16 bytes"),
        (address(auth="not base64!"), "auth is not base64url"),
        (address(auth="é" * 22), "auth is not base64url"),
        (address(auth=None), "keys.auth"),
        (address(p256dh=""), "p256dh must be 65 bytes"),
        (address(p256dh=to_base64url(b"\x04" + b"\x01" * 64)), "not a point"),
        ('{"endpoint": "https://fcm.googleapis.com/PRIVATE"}', "keys: Field required"),
        ("https://fcm.googleapis.com/PRIVATE", "not a PushSubscription"),
        ("[" * 5000, "not a PushSubscription"),
        ("\ud800", "not a PushSubscription"),
    ],
    ids=range(10),
)
def test_a_malformed_subscription_is_refused_with_the_field(text, reason):
    with pytest.raises(ValueError, match=reason) as refusal:
        CHANNEL.check_address(text)
    assert "PRIVATE" not in str(refusal.value)


def test_spellings_of_one_subscription_become_one_address():
    padded = {"auth": KEYS["auth"] + "==", "p256dh": KEYS["p256dh"].replace("-", "+") + "="}
    stored = CHANNEL.check_address(address("https://FCM.googleapis.com:443/Ab", **padded))
    expected = {"endpoint": "https://fcm.googleapis.com/Ab", "keys": KEYS}
    assert stored == json.dumps(expected, separators=(",", ":")) == CHANNEL.check_address(stored)


@pytest.mark.slow
@given(st.text(min_size=1), st.text(), st.integers(1, 600))
def test_any_text_fits_and_keeps_its_start_and_its_end(title, body, times):
    payload = build_payload(make_message(title * times, body * times))
    assert len(payload) <= MOST_BYTES
    for field, text in (("title", title), ("body", body)):
        head, _, tail = json.loads(payload)[field].partition(" […] ")
        assert (text * times).startswith(head)
        assert (text * times).endswith(tail)


def test_a_message_is_cut_only_past_the_last_byte():
    def arrives_whole(body):
        return json.loads(build_payload(message(body)))["body"] == body

    def message(body):
        return make_message(body=body, id="1", events=events)

    events = make_message().events
    room = MOST_BYTES - len(build_payload(message("")))
    filling = "é" * 1000 + "a" * (room - 2000)
    assert arrives_whole(filling)
    assert not arrives_whole(filling + "a")


def test_a_full_digest_is_not_cut_on_any_device():
    body = "A line of a digest.\n" * (WebPushChannel.digest_bytes // 20)
    message = make_message(body=body, link="https://example.org/" + "a" * 200)
    assert json.loads(build_payload(message, BRIDGED_BYTES))["body"] == body


def test_a_token_is_reused_for_hours_and_renewed_early_or_when_the_clock_steps_back():
    def token_at(hour):
        now[0] = hour * 3600
        return signer.token_for("https://web.push.apple.com").authorization

    now = [0]
    signer = Signer(ec.generate_private_key(ec.SECP256R1()), SUBJECT, lambda: now[0])
    assert token_at(100) == token_at(105) != token_at(107) != token_at(50)
