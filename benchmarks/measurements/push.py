"""Times one event to many push subscriptions, against a loop that only encrypts and posts."""

import asyncio
import json
import os
import secrets
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import aiohttp
import uvloop
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pywebpush import WebPusher

from benchmarks.messages import message
from benchmarks.plan import Plan, Sample
from benchmarks.programs import Stopwatch
from benchmarks.results import Result, at_most, compared
from benchmarks.sinks import Http, sink_for
from benchmarks.tidings import EVERYONE, event_of, push_channel, request, tidings
from daemon.channels.webpush.subscription import to_base64url
from daemon.config.channel import DeviceChannelSettings

Subscription = dict[str, Any]


async def measure(plan: Plan) -> AsyncIterator[Result]:
    count = plan.size(10_000)
    async with sink_for(Http) as sink, tidings(push=push_channel(sink)) as daemon:
        subscriptions = [subscription(sink.port) for _ in range(count)]
        await daemon.call_all(
            request("POST", f"/v1/recipients/{name}/push-subscriptions", device)
            for name, device in zip(await daemon.add_people(count), subscriptions, strict=True)
        )

        async def ours() -> Sample:
            sink.arrivals.clear()
            sent_before = daemon.count("push", "sent")
            watch = Stopwatch(daemon.pid)
            await daemon.publish(event_of(message(0), "push", to=EVERYONE))
            await sink.wait_for(count)
            await daemon.wait_for("push", "sent", sent_before + count)
            return watch.milliseconds(count)

        async def bare() -> Sample:
            sink.arrivals.clear()
            # In a process of its own, as the daemon is, so that it does not wait for the sink.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                sample = await asyncio.wrap_future(process.submit(_bare, subscriptions))
            await sink.wait_for(count)
            return sample

        own, other = await plan.run_interleaved(ours, bare)
    workload = f"One event to {count:,} push subscriptions"
    yield compared(workload, " ms", own, "bare encryption and POST", other, at_most(2.2))


def subscription(port: int) -> Subscription:
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return {
        "endpoint": f"http://127.0.0.1:{port}/{secrets.token_urlsafe(100)}",
        "keys": {"p256dh": to_base64url(point), "auth": to_base64url(secrets.token_bytes(16))},
    }


def _bare(subscriptions: list[Subscription]) -> Sample:
    """Time pywebpush and aiohttp alone, at the channel's default concurrency."""
    waiting, payload = iter(subscriptions), json.dumps(message(0)._asdict()).encode()
    headers = {
        "Authorization": f"vapid t={secrets.token_urlsafe(170)}, k={secrets.token_urlsafe(65)}",
        "Content-Encoding": "aes128gcm",
        "TTL": "86400",
    }

    async def post(session: aiohttp.ClientSession) -> None:
        for device in waiting:
            body = WebPusher(device).encode(payload)["body"]
            async with session.post(device["endpoint"], data=body, headers=headers) as response:
                response.raise_for_status()

    async def post_all() -> Sample:
        watch = Stopwatch(os.getpid())
        async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as tasks:
            for _ in range(DeviceChannelSettings().concurrency):
                tasks.create_task(post(session))
        return watch.milliseconds(len(subscriptions))

    return uvloop.run(post_all())
