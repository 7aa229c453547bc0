"""The ntfy channel, against the real server where that can show the behaviour."""

import pytest
from markdown_it import MarkdownIt

from daemon.catalog.markup import markdown_body
from daemon.channels import Acknowledgement, Body, Button, OutcomeKind, Priority, Scope, Span
from daemon.channels.ntfy import NtfyChannel, NtfySettings
from daemon.channels.ntfy.markdown import markdown_of
from daemon.testing.harness import make_attachment, make_message, open_channel
from daemon.testing.suite.calls import deliver
from tests.compat.support import free_port
from tests.questions.support import LOGS, ask, state
from tests.support.files import PNG, inline, noise
from tests.support.ntfy import PASSWORD, NtfyStandIn, run_ntfy

WITH_FILES = ("--attachment-cache-dir=files", "--attachment-file-size-limit=1M")


async def send(server, message, topic="desk", **settings):
    async with open_channel(NtfyChannel, server.settings | settings) as channel:
        return await deliver(channel, message, topic)


def without_link(file):
    return type(file)(file.file, Button(f"{file.name} (left out)", None), "", file.reader)


async def test_an_event_arrives_whole_is_answered_by_a_button_and_is_replaced(site, tmp_path):
    listen = f"127.0.0.1:{free_port()}"
    server = site.config.get("server", {}) | {"listen": listen, "public_url": f"http://{listen}"}
    with run_ntfy(tmp_path, *WITH_FILES) as ntfy:
        async with site.run(server=server, channels={"phone": ntfy.settings}) as daemon:
            address = f"{ntfy.settings['url']}/ana"
            await daemon.put("/v1/recipients/ana", {"name": "Ana", "addresses": {"phone": address}})
            event = await ask(
                daemon,
                ["ana"],
                "Öffnen?",
                body="A **van**, see [the map](https://example.org/map)",
                format="markdown",
                priority="critical",
                tags=["truck", "gate"],
                url="https://example.org/gate",
                actions=[{"id": "yes", "label": "Ja, öffnen"}, LOGS],
                attachments=[inline("cam.png", PNG)],
            )
            [asked] = ntfy.messages("ana")
            assert {name: asked[name] for name in ("title", "priority", "tags", "click")} == {
                "title": "Öffnen?",
                "priority": 5,
                "tags": ["truck", "gate"],
                "click": "https://example.org/gate",
            }
            assert asked["message"] == "A **van**, see [the map](https://example.org/map)"
            assert asked["content_type"] == "text/markdown"
            assert ntfy.http.get(asked["attachment"]["url"]).content == PNG
            yes, logs = asked["actions"]
            assert (yes["label"], logs["action"], logs["url"]) == (
                "Ja, öffnen",
                "view",
                LOGS["url"],
            )

            pressed = await daemon.http.request(yes["method"], yes["url"])
            assert pressed.headers["access-control-allow-origin"] == "*"
            await daemon.settle()
            assert await state(daemon, event, "answer", "by", "channel") == ("yes", "ana", "phone")
            await daemon.send("Opened", replaces=event, body="Done", attachments=[])
            _, closed, opened = ntfy.messages("ana")
    assert asked["sequence_id"] == closed["sequence_id"] == opened["sequence_id"]
    assert (closed["priority"], len(closed["actions"])) == (2, 1)
    assert closed["message"].endswith("Ana answered: Ja, öffnen")
    assert (opened["title"], opened["message"]) == ("Opened", "Done")


async def test_text_that_the_server_would_refuse_or_alter_arrives(tmp_path):
    url = "https://example.org/" + "a" * 900
    crowded = make_message(
        "é" * 3000,
        'Start "\n' + '"\n' * 9000 + "End",
        link=url,
        buttons=tuple(Button("🎉" * 64, f"{url}{n}") for n in range(3)),
        acknowledgement=Acknowledgement("Seen", url, "code"),
        attachments=(make_attachment(),),
    )
    messages = [
        make_message("=?UTF-8?B?eA==?=", r"C:\new *a*"),
        make_message("Only a title", ""),
        make_message(body=r"C:\new", attachments=(make_attachment(),)),
        make_message(body="🎉" * 5000, priority=Priority.LOW),
        crowded,
        make_message("Is x=? ok", attachments=(make_attachment(),)),
    ]
    with run_ntfy(tmp_path, *WITH_FILES) as ntfy:
        assert {(await send(ntfy, each)).kind for each in messages} == {OutcomeKind.SENT}
        odd, bare, path, long, last, upload = ntfy.messages()
    assert upload["title"] == "Is x=? ok"
    assert (odd["title"], odd["message"]) == ("=?UTF-8?B?eA==?=", r"C:\new *a*")
    assert (bare["message"], "title" in bare, "content_type" in odd) == (
        "Only a title",
        False,
        False,
    )
    assert (path["message"], path["attachment"]["name"]) == (r"C:\new", "report.txt")
    assert (long["priority"], "[…]" in long["message"]) == (2, True)
    assert (last["message"][:5], "End" in last["message"], len(last["actions"])) == (
        "Start",
        True,
        3,
    )


@pytest.mark.parametrize("options", [(), WITH_FILES], ids=["no files", "too large"])
async def test_a_file_that_the_server_refuses_is_linked(tmp_path, options):
    file = make_attachment("dump.bin", noise(9_000_000))
    with run_ntfy(tmp_path, *options) as ntfy:
        outcome = await send(ntfy, make_message(attachments=(file,)))
        await send(ntfy, make_message(attachments=(without_link(file),)))
        linked, left_out = ntfy.messages()
    assert (linked["attachment"]["url"], "linked" in outcome.detail) == (file.url, True)
    assert left_out["message"] == "42 files were saved.\n\ndump.bin (left out)"


async def test_further_files_are_linked_or_follow_quietly(tmp_path):
    files = [make_attachment(f"{number}.txt", b"%d" % number) for number in range(3)]
    with run_ntfy(tmp_path, *WITH_FILES) as ntfy:
        await send(ntfy, make_message(attachments=tuple(files)))
        await send(ntfy, make_message(attachments=tuple(map(without_link, files))))
        linked, *parts = ntfy.messages()
        contents = [ntfy.http.get(each["attachment"]["url"]).text for each in parts]
    assert [each.url in linked["message"] for each in files] == [False, True, True]
    assert (contents, [each["priority"] for each in parts]) == (["0", "1", "2"], [3, 2, 2])


async def test_logins_and_whose_fault_a_refusal_is(tmp_path):
    login = {"token": None, "username": "tidings"}
    with run_ntfy(tmp_path) as ntfy:
        right = await send(ntfy, make_message(), **login, password=PASSWORD)
        wrong = await send(ntfy, make_message(), **login, password="not this one")
        closed = await send(ntfy, make_message(), "closed")
        reserved = await send(ntfy, make_message(), "settings")
        with_topic = await send(ntfy, make_message(), url=ntfy.settings["url"] + "/mine")
    assert right.kind is OutcomeKind.SENT
    assert (wrong.kind, wrong.is_denial, "`password`" in wrong.hint) == (
        "channel_fault",
        False,
        True,
    )
    assert (closed.is_denial, reserved.kind) == (True, OutcomeKind.REJECTED)
    assert (with_topic.kind, "without a topic" in with_topic.hint) == ("channel_fault", True)


@pytest.mark.parametrize(
    ("limit", "longest"),
    [("--visitor-request-limit-burst=2", 5), ("--visitor-message-daily-limit=2", 3600)],
)
async def test_429_pauses_the_channel_and_costs_no_attempt(tmp_path, limit, longest):
    with run_ntfy(tmp_path, limit) as ntfy:
        *_, last = [await send(ntfy, make_message()) for _ in range(3)]
    assert (last.kind, last.scope) == (OutcomeKind.THROTTLED, Scope.CHANNEL)
    assert 0 < last.wait <= longest


async def test_too_many_failed_logins_are_the_channels_fault():
    async with NtfyStandIn() as server:
        server.refusal = 42909
        outcome = await send(server, make_message())
    assert (outcome.kind, "`token`" in outcome.hint) == (OutcomeKind.CHANNEL_FAULT, True)


@pytest.mark.parametrize(
    "source",
    [
        "**bold *and* more**, ~~gone~~ and [a **link**](https://example.org/a_%28b%29)",
        "one\ntwo **three**\nfour\n\n> quoted\n> twice\n\nafter",
        "`` a`b `` and\n\n````\n```\n*code*\n````\n\nend",
        r"**x** \*a\* \_b\_ c_d \[e\](f) \<g> \&amp; 1 \\ 2 wow\![h](https://example.org)",
        "**x**\n\n\\# no heading\n\n1\\. no list\n\n\\> no quote",
    ],
)
def test_markdown_means_what_the_source_did(source):
    def html(text):
        return MarkdownIt("commonmark", {"breaks": True}).enable("strikethrough").render(text)

    assert html(markdown_of(markdown_body(source, str))) == html(source)


def test_a_senders_text_in_a_styled_body_stays_text():
    text = "Hi ![x](https://example.org/t.png) <img src=x> **y**"
    html = MarkdownIt().render(markdown_of(Body(text, (Span("bold", 0, 2),))))
    assert (html.count("<strong>"), "<img" in html, "<a " in html) == (1, False, False)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"url": "https://ana:secret@ntfy.example.org"}, "the server alone"),
        ({"token": "Bearer tk_1"}, "the token alone"),
        ({"username": "ana"}, "both"),
        ({"token": "tk_1", "username": "ana", "password": "x"}, "either"),
    ],
)
def test_slips_in_the_settings_are_named(settings, words):
    with pytest.raises(ValueError, match=words):
        NtfySettings.model_validate({"url": "https://ntfy.example.org"} | settings)
