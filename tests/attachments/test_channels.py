"""What each built-in channel makes of files, through the daemon and against its stand-in."""

import base64

import pytest

from daemon.testing.faults import Fault
from daemon.testing.webhook import WebhookStandIn
from tests.support.files import PNG, inline, noise
from tests.support.providers import drain, links_in, run_with_providers

pytestmark = pytest.mark.sqlite_only

LARGE = noise(700_001)
BOTH = [inline("cam.png", PNG), inline("Prüfung; 1.bin", LARGE)]


def uploads(tg):
    return [call for call in tg.calls if not isinstance(call[1].get(call[0][4:].lower(), ""), str)]


async def test_every_channel_carries_them(site):
    async with run_with_providers(site) as daemon:
        mail, tg, push, hook = vars(daemon.at).values()
        await daemon.post("/v1/recipients/ana/push-subscriptions", push.subscribe())
        await daemon.send("Gate", body="Motion", to="ana", attachments=BOTH)
        await daemon.send("Gate", channels="hook", attachments=BOTH)
        await drain(daemon)
        [received] = mail.received
        assert received.attachments == {"cam.png": PNG, "Prüfung; 1.bin": LARGE}
        link = received.message["List-Unsubscribe"].strip("<>")
        assert received.text.strip() == f"Motion\n\n-- \nUnsubscribe: {link}"
        assert "Motion" in received.html
        assert [(m.text, m.file.kind, m.file.name, m.file.content) for m in tg.received] == [
            ("Gate\n\nMotion", "photo", "cam.png", PNG),
            ("", "document", "Prüfung; 1.bin", LARGE),
        ]
        payload = push.received[0].payload
        assert (await daemon.http.get(*links_in(payload["image"], "files"))).content == PNG
        assert payload["body"] == "Motion\n📎 Prüfung; 1.bin"
        page = await daemon.http.get(*links_in(payload["url"], "answer"))
        assert "Prüfung; 1.bin" in page.text
        _, linked = hook.received[0].json["attachments"]
        assert (await daemon.http.get(*links_in(linked["url"], "files"))).content == LARGE


async def test_a_mail_says_its_true_size_and_takes_any_name(site):
    names = ["=?utf-8?q?a=0D=0Ab?=", "é" * 90, 'a"b', "mail.eml"]
    files = [
        inline(name, noise(size)) for name, size in zip(names, (0, 57, 58, 300_000), strict=True)
    ]
    async with run_with_providers(site) as daemon:
        await daemon.send(
            "T", body=".\n--=_files_tidings", to="ana", channels="mail", attachments=files
        )
        [mail] = daemon.at.mail.received
    assert list(map(len, mail.attachments.values())) == [0, 57, 58, 300_000]
    assert list(mail.attachments)[1:] == names[1:]
    assert (mail.text.partition("\n\n-- \n")[0], mail.message.defects) == (
        ".\n--=_files_tidings",
        [],
    )


@pytest.mark.parametrize(
    ("trouble", "attached"),
    [
        ({"size_limit": 500_000}, ["cam.png"]),
        ({"channels": {"mail": {"max_mail_size": "500kB"}}}, ["cam.png"]),
        (("END", "552 5.3.4 Message too big"), []),
        (("END", "552 5.7.0 Blocked: a potential security issue"), []),
        (("RCPT", "552 message size exceeds the limit"), []),
    ],
)
async def test_what_a_relay_does_not_take_goes_as_a_link(site, trouble, attached):
    async with run_with_providers(site, **trouble if isinstance(trouble, dict) else {}) as daemon:
        if isinstance(trouble, tuple):
            daemon.at.mail.script(*trouble, times=1)
        event = await daemon.send(
            "Gate", body="Motion", to="ana", channels="mail", attachments=BOTH
        )
        [mail], [delivery] = daemon.at.mail.received, await daemon.deliveries(event)
        assert (list(mail.attachments), len(delivery["attempts"])) == (attached, 1)
        assert "attachments linked" in delivery["detail"]
        assert links_in(mail.text, "files") == links_in(mail.html, "files")
        assert (await daemon.http.get(links_in(mail.text, "files")[-1])).content == LARGE


async def test_a_mail_that_is_put_off_keeps_its_files(site):
    async with run_with_providers(site) as daemon:
        daemon.at.mail.script("END", "451 4.3.0 Try again", times=1)
        await daemon.send("Gate", to="ana", channels="mail", attachments=BOTH)
        await daemon.advance(600)
        assert [len(mail.attachments) for mail in daemon.at.mail.received] == [2]


async def test_telegram_uploads_once_for_all_and_again_if_it_has_forgotten(site):
    async with run_with_providers(site) as daemon:
        tg = daemon.at.tg
        await daemon.send("Gate", to=["ana", "ben", "cem"], channels="tg", attachments=BOTH)
        await drain(daemon)
        assert (len(tg.received), len(uploads(tg))) == (6, 2)
        tg.files.uploaded.clear()
        await daemon.send("Again", to=["ana", "ben"], channels="tg", attachments=BOTH[:1])
        await drain(daemon)
        assert ([m.file.content for m in tg.received[6:]], len(uploads(tg))) == ([PNG, PNG], 3)


async def test_telegram_repeats_no_part_though_its_links_change(site):
    files = [*BOTH, inline("empty", b"")]
    async with run_with_providers(site, channels={"tg": {"chat_rate": "1/h"}}) as daemon:
        tg = daemon.at.tg
        channel = daemon.services.current.setup.channels["tg"].channel
        channel.pacer.clock = daemon.clock.now
        event = await daemon.send(
            "Log", body="word " * 1200, to="ana", channels="tg", attachments=files
        )
        for fault in (None, Fault.FAIL, None, Fault.FAIL, None, None):
            tg.fault = fault
            await daemon.advance(7200)
        assert await daemon.fate(event) == ("sent", "accepted")
    assert [m.file and m.file.name for m in tg.received] == [
        None,
        None,
        "cam.png",
        "Prüfung; 1.bin",
    ]
    assert tg.received[1].text.endswith("empty, 0 B")


async def test_telegram_falls_from_photo_to_document_to_link(site):
    async with run_with_providers(site) as daemon:
        tg = daemon.at.tg
        tg.files.takes_photos, tg.files.largest_upload = False, 1000
        await daemon.send("Gate", to="ana", channels="tg", attachments=BOTH)
        await daemon.send("Only large", to="ben", channels="tg", attachments=BOTH[1:])
        await drain(daemon)
        shown = sorted((m.chat_id, m.text, m.file and m.file.kind) for m in tg.received)
        assert shown == [
            ("1001", "Gate", "document"),
            ("1001", "Prüfung; 1.bin, 700 kB", None),
            ("1002", "Only large\n\nPrüfung; 1.bin, 700 kB", None),
        ]
        [path] = links_in(tg.received[-1].entities[-1]["url"], "files")
        assert (await daemon.http.get(path)).content == LARGE


async def test_an_update_edits_a_caption_unless_it_brings_a_new_file(site):
    async with run_with_providers(site) as daemon:
        first = await daemon.send("Gate", to="ana", channels="tg", attachments=BOTH[:1])
        await daemon.send("Gate: the postman", replaces=first)
        await drain(daemon)
        await daemon.send("Gate: gone", replaces=first, attachments=[inline()])
        await drain(daemon)
        shown = [(m.text, m.file.name, m.edits, m.reply_to) for m in daemon.at.tg.received]
    assert shown == [("Gate: the postman", "cam.png", 1, None), ("Gate: gone", "log.txt", 0, 1)]


async def test_a_webhook_template_that_ignores_them_gets_links_in_its_body(site):
    hook = {"body_template": '{"text": "{{ body }}"}'}
    actions = [{"label": "Logs", "url": "https://example.org/1"}]
    async with run_with_providers(site, channels={"hook": hook}) as daemon:
        await daemon.send("T", channels="hook", attachments=[inline()], actions=actions)
        text = daemon.at.hook.received[0].json["text"]
    assert (len(links_in(text, "files")), text.endswith("Logs: https://example.org/1")) == (1, True)


async def test_a_webhook_gets_a_local_link_without_a_public_url(site):
    async with run_with_providers(site, server={}) as daemon:
        await daemon.send("T", channels="hook", attachments=[inline()])
        [file] = daemon.at.hook.received[0].json["attachments"]
        assert (await daemon.http.get(file["url"])).text == "A line\n"


async def test_apprise_gets_the_file_or_else_a_link(site):
    async with WebhookStandIn() as service:
        host = f"127.0.0.1:{service.port}"
        urls = {"files": f"json://{host}/", "text": f"gotify://{host}/token"}
        async with run_with_providers(
            site, channels={"a": {"type": "apprise", "urls": urls}}
        ) as daemon:
            for label in ("files", "files", "text"):
                await daemon.put("/v1/recipients/dee", {"addresses": {"a": label}})
                if len(service.received) == 1:
                    service.answer_next(413)
                await daemon.send("Gate", body="Motion", to="dee", channels="a", attachments=BOTH)
    whole, refused, unable = (request.json for request in service.received)
    assert [base64.b64decode(file["base64"]) for file in whole["attachments"]] == [PNG, LARGE]
    assert (whole["message"], refused["attachments"]) == ("Motion", [])
    assert [len(links_in(each["message"], "files")) for each in (refused, unable)] == [2, 2]


@pytest.mark.parametrize(
    ("reply", "times"), [(Fault.CUT, 2), ("452 4.3.4 Message too big for system", 1)]
)
async def test_a_relay_that_hangs_up_at_the_end_or_defers_by_size_gets_links(site, reply, times):
    async with run_with_providers(site) as daemon:
        daemon.at.mail.script("END", reply, times=times)
        files = [inline("log", bytes(600_000))]
        event = await daemon.send("Log", to="ana", channels="mail", attachments=files)
        await drain(daemon, 30)
        assert (await daemon.fate(event))[0] == "sent"
        assert len(links_in(daemon.at.mail.received[-1].text, "files")) == 1


async def test_a_bad_line_does_not_cost_a_small_mail_its_files(site):
    async with run_with_providers(site) as daemon:
        daemon.at.mail.script("END", Fault.CUT, times=3)
        event = await daemon.send("Log", to="ana", channels="mail", attachments=[inline()])
        for _ in range(3):
            await drain(daemon, 60)
        assert (await daemon.fate(event))[0] == "sent"
        assert len({each.raw for each in daemon.at.mail.received}) == 1
        assert links_in(daemon.at.mail.received[-1].text, "files") == []
