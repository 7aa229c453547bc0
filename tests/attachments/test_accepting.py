"""Files by our own API: JSON and forms, the limits, and what a refusal leaves behind."""

import asyncio
import base64
import json
import shutil

import pytest

from tests.support.files import PNG, files_of, inline, noise, stored_ids, until_stored
from tests.support.people import run_with_people
from tests.support.site import ADMIN_TOKEN

SMALL = {"max_file_size": "100kB", "max_event_size": "150kB", "max_tenant_size": "200kB"}


async def refusal(daemon, status, **request):
    reply = await daemon.http.post("/v1/events", **request)
    assert reply.status_code == status, reply.text
    return reply.json()["detail"]


async def test_json_and_both_kinds_of_form_give_the_same_event(site):
    big = noise(1_500_000)
    event = {"title": "Größe", "to": ["ana", "ben"], "payload": {"n": 1}}
    parts = [("a", ("cam.png", PNG)), ("b", ("Übung 1.bin", big))]
    async with run_with_people(site, "ana", "ben") as daemon:
        replies = [
            await daemon.http.post("/v1/events", **request)
            for request in (
                {"json": event | {"attachments": [inline(*file) for _, file in parts]}},
                {"data": {"event": json.dumps(event)}, "files": parts},
                {"data": event | {"payload": '{"n": 1}'}, "files": parts},
            )
        ]
        for reply in replies:
            stored = await daemon.get(f"/v1/events/{reply.json()['id']}")
            assert {name: stored[name] for name in event} == event
            assert [file["content_type"] for file in stored["attachments"]] == [
                "image/png",
                "application/octet-stream",
            ]
            assert await files_of(daemon, stored["id"]) == {"cam.png": PNG, "Übung 1.bin": big}
        await until_stored(site, 2)


async def test_a_file_alone_is_an_event_and_gives_it_a_title(site, providers):
    async with run_with_people(site) as daemon:
        await daemon.send(to="ana", attachments=[inline("", PNG)])
    assert providers["mail"].titles == ["attachment.png"]


async def test_base64_as_programs_write_it(site):
    content = noise(300_001)
    plain = base64.b64encode(content).decode()
    spellings = [
        base64.encodebytes(content).decode(),
        base64.urlsafe_b64encode(content).decode().rstrip("="),
        plain[:-2] + "\r\n==\n",
    ]
    async with run_with_people(site) as daemon:
        for text in spellings:
            event = await daemon.publish("T", attachments=[{"name": "a", "content": text}])
            assert await files_of(daemon, event) == {"a": content}
        for text in ("not base64!", "QQ==QQ==", "Q", "é", f"data:image/png;base64,{plain}"):
            event = {"title": "T", "attachments": [inline(), {"name": "a", "content": text}]}
            assert "attachments[1].content: is not valid" in await refusal(daemon, 422, json=event)
        await until_stored(site, 1)


async def test_each_limit_is_named_and_a_refusal_stores_nothing(site):
    def sized(*sizes, seed=0):
        return [(f"{n}.bin", noise(size, seed + n)) for n, size in enumerate(sizes)]

    async def refused(files):
        as_json = {"title": "T", "attachments": [inline(*file) for file in files]}
        as_form = [("file", file) for file in files]
        return {await refusal(daemon, 413, json=as_json), await refusal(daemon, 413, files=as_form)}

    async with run_with_people(site, attachments=SMALL) as daemon:
        assert await refused(sized(100_001)) == {
            'attachments: "0.bin" is larger than the limit of 100 kB (attachments.max_file_size)'
        }
        [words] = await refused(sized(100_000, 50_001))
        assert "150 kB (attachments.max_event_size)" in words
        words = await refusal(daemon, 413, files=[("f", file) for file in sized(*[1] * 51)])
        assert "50 files" in words
        assert "max_event_size" in await refusal(daemon, 413, content=b" " * 2_000_000)
        await until_stored(site, 0)

        full = [inline(*file) for file in sized(100_000, 50_000)]
        await daemon.publish("T", attachments=full)
        [words] = await refused(sized(50_001, seed=9))
        assert "200 kB (attachments.max_tenant_size)" in words
        await daemon.publish("The same files take no room", attachments=full)
        await daemon.publish("Nor do another's", attachments=full, headers={"Tidings-Tenant": "b"})
        await until_stored(site, 4)
        assert (
            'tidings_attachment_bytes{tenant="b"} 150000'
            in (await daemon.http.get("/metrics")).text
        )
        assert len((await daemon.get("/v1/events", params={"q": "bin"}))["items"]) == 3


async def test_room_for_files_is_no_room_for_other_fields(site):
    async with site.run() as daemon:
        event = {"title": "T", "payload": {"log": "x" * 2_000_000}}
        assert "1,048,576 bytes" in await refusal(daemon, 413, json=event)
        event["attachments"] = [inline()]
        assert "without its attachments" in await refusal(daemon, 413, json=event)
        form = {"data": {"body": "x" * 2_000_000}, "files": {"f": ("a", b"a")}}
        assert "fields are larger" in await refusal(daemon, 413, **form)


async def test_a_bad_form_names_its_fault(site):
    file = {"f": ("a.txt", b"a")}
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    cut = b'--b\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\nhalf of it'
    async with site.run() as daemon:
        for words, request in {
            "titel": {"data": {"titel": "T"}, "files": file},
            "event: is not valid JSON": {"data": {"event": "{"}, "files": file},
            "title: is not UTF-8": {"data": {"title": "é".encode("cp1252")}, "files": file},
            "files: in a form": {"data": {"event": '{"files": [1]}'}, "files": file},
            "closing boundary": {"content": cut, "headers": kind},
            "cannot be read": {"content": b"text", "headers": kind},
        }.items():
            assert words in await refusal(daemon, 422, **request)
        await until_stored(site, 0)
        assert (await daemon.get("/v1/events"))["items"] == []


async def test_an_idempotency_key_covers_the_files(site):
    async def post(content):
        event = {"title": "T", "attachments": [inline("a", content)]}
        return await daemon.http.post("/v1/events", json=event, headers={"Idempotency-Key": "k"})

    async with site.run() as daemon:
        first, again, other = await post(b"one"), await post(b"one"), await post(b"two")
        assert (again.json(), other.status_code) == (first.json(), 409)
        await until_stored(site, 1)


async def test_a_batch_keeps_each_events_files_or_none(site):
    events = [{"title": str(n), "attachments": [inline("a", b"%d" % (n % 2))]} for n in range(25)]
    async with site.run() as daemon:
        bad = await daemon.http.post(
            "/v1/events/batch", json=[*events, {"title": "T", "channels": "x"}]
        )
        assert bad.status_code == 422
        await until_stored(site, 0)
        ids = (await daemon.post("/v1/events/batch", events))["ids"]
        assert [await files_of(daemon, each) for each in ids[-2:]] == [{"a": b"1"}, {"a": b"0"}]
        await until_stored(site, 2)


async def test_an_upload_is_on_disk_while_it_arrives_and_gone_when_it_breaks_off(site):
    async with site.run() as daemon:
        _, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
        head = (
            f"PUT /cam HTTP/1.1\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: 9000000"
        )
        writer.write(f"{head}\r\n\r\n".encode() + noise(1_000_000))
        await until_stored(site, 1)
        await daemon.publish("Others go on")
        writer.close()
        await until_stored(site, 0)


@pytest.mark.sqlite_only
async def test_a_nearly_full_disk_refuses_files_and_still_takes_text(site, monkeypatch):
    async with run_with_people(site) as daemon:
        usage = shutil.disk_usage(site.state_dir)._replace(free=30 * 2**20)
        monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
        event = {"title": "T", "to": "ana", "attachments": [inline()]}
        assert "too full" in await refusal(daemon, 503, json=event)
        assert await daemon.fate(await daemon.send("Text", to="ana"), channel="mail") == (
            "sent",
            "accepted",
        )
        await daemon.get("/healthz")
        assert stored_ids(site) == set()
