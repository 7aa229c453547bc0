"""The other tests mean something only if the stand-in refuses what the real services refuse."""

import time

import http_ece
import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from py_vapid import Vapid
from pywebpush import WebPusher

from daemon.testing.push import PushStandIn


@pytest.fixture
async def service():
    async with PushStandIn() as service:
        yield service


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def sign(service, **claims):
    usual = {"aud": service.url, "sub": "mailto:a@example.org", "exp": int(time.time()) + 600}
    return Vapid(new_key(), {"no-strict": True}).sign(usual | claims)["Authorization"]


async def push(service, subscription=None, *, headers=(), body=None):
    subscription = subscription or service.subscribe()
    usual = {"Authorization": sign(service), "TTL": "60", "Content-Encoding": "aes128gcm"}
    async with httpx.AsyncClient(trust_env=False, verify=False) as client:
        response = await client.post(
            subscription["endpoint"],
            headers=usual | dict(headers),
            content=body or WebPusher(subscription).encode(b"{}")["body"],
        )
    return "taken" if response.status_code == 201 else response.json()["reason"]


async def test_a_subscription_is_tied_to_the_first_key(service):
    subscription = service.subscribe()
    assert await push(service, subscription) == "taken"
    assert await push(service, subscription) == "VapidPkHashMismatch"


async def test_a_token_is_checked_claim_by_claim(service):
    forged = sign(service).partition(",")[0] + "," + sign(service).partition(",")[2]
    for token in (
        forged,
        sign(service, aud="https://example.org"),
        sign(service, exp=int(time.time()) - 5),
        sign(service, exp=int(time.time()) + 90_000),
        sign(service, exp=str(int(time.time()) + 600)),
        sign(service, sub="mailto:a@localhost"),
        sign(service, sub="mailto:a@site.invalid"),
        sign(service, sub="a@example.org"),
    ):
        assert await push(service, headers={"Authorization": token}) == "BadJwtToken"


async def test_headers_are_checked(service):
    assert await push(service, headers={"Authorization": ""}) == "BadAuthorizationHeader"
    assert await push(service, headers={"TTL": "0"}) == "BadTtl"
    assert await push(service, headers={"Urgency": "critical"}) == "BadUrgency"
    assert await push(service, headers={"Topic": "a"}) == "BadWebPushTopic"
    assert await push(service, headers={"Content-Encoding": "aesgcm"}) == "BadWebPushRequest"


async def test_the_body_must_be_one_small_record_for_that_browser(service):
    subscription = service.subscribe()
    pusher = WebPusher(subscription)
    two_records = http_ece.encrypt(
        b"{}" + b" " * 100,
        private_key=new_key(),
        dh=pusher.receiver_key,
        auth_secret=pusher.auth_key,
        rs=80,
    )
    assert await push(service, subscription, body=two_records) == "MoreThanOneRecord"
    assert await push(service, body=pusher.encode(b" " * 3994)["body"]) == "PayloadTooLarge"
    assert await push(service, body=pusher.encode(b"{}")["body"]) == "Undecryptable"
    assert service.received == []
