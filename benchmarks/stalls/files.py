"""Ten of the largest files at once, by each way in. Each case is given a share of their size."""

import asyncio
import base64
import json
import random
import smtplib
from collections.abc import Awaitable, Callable

from benchmarks.stalls.inputs import Load
from benchmarks.stalls.site import Site
from benchmarks.stalls.work import SiteMaker, usual_site
from benchmarks.tidings import TOKEN

_AT_ONCE = 10
_LARGEST = 15 * 2**20

Upload = Callable[[Site, bytes], Awaitable[None]]


def _request(line: str, body: bytes, content_type: str) -> bytes:
    headers = f"Authorization: Bearer {TOKEN}\r\nContent-Type: {content_type}"
    return f"{line} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def _put(content: bytes) -> bytes:
    return _request("PUT /topic?filename=a.bin", content, "application/octet-stream")


def _form(content: bytes) -> bytes:
    start = b'--b\r\nContent-Disposition: form-data; name="type"\r\n\r\nbench\r\n--b\r\n'
    start += b'Content-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n'
    body = start + content.replace(b"\r\n--b", b"") + b"\r\n--b--\r\n"
    return _request("POST /v1/events", body, "multipart/form-data; boundary=b")


def _json(content: bytes) -> bytes:
    file = {"name": "a.bin", "content": base64.b64encode(content).decode()}
    body = json.dumps({"type": "bench", "attachments": [file]}).encode()
    return _request("POST /v1/events", body, "application/json")


def _mail(content: bytes) -> bytes:
    start = b"Subject: s\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
    return (start + base64.encodebytes(content)).replace(b"\n", b"\r\n")


async def _by_http(site: Site, data: bytes) -> None:
    if (status := await site.exchange(data)) >= 300:
        raise RuntimeError(f"an upload was refused with {status}")


async def _by_smtp(site: Site, mail: bytes) -> None:
    def talk() -> None:
        with smtplib.SMTP("127.0.0.1", site.smtp_port, "bench") as client:
            client.login("bench", TOKEN)
            client.mail("a@example.org")
            client.rcpt("b@example.org")
            client.docmd("DATA")
            client.send(mail + b".\r\n")
            if (reply := client.getreply())[0] != 250:
                raise RuntimeError(f"a mail was refused with {reply}")

    await asyncio.to_thread(talk)


def _ten_at_once(encode: Callable[[bytes], bytes], upload: Upload = _by_http) -> Load:
    async def load(site: Site, share: float) -> None:
        size = int(share * _LARGEST)
        encoded = [encode(random.Random(seed).randbytes(size)) for seed in range(_AT_ONCE)]
        await asyncio.gather(*(upload(site, each) for each in encoded))
        await site.until_sent()

    return load


FILES: dict[str, tuple[SiteMaker, Load]] = {
    "Files: ten of 15 MiB by PUT": (usual_site, _ten_at_once(_put)),
    "Files: ten of 15 MiB in forms": (usual_site, _ten_at_once(_form)),
    "Files: ten of 15 MiB in JSON": (usual_site, _ten_at_once(_json)),
    "Files: ten of 15 MiB by SMTP": (usual_site, _ten_at_once(_mail, _by_smtp)),
}
