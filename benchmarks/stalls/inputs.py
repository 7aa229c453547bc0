"""The worst requests that we can build. Each is given a share of its full size."""

import base64
import json
from collections.abc import Awaitable, Callable

from benchmarks.clients import connected
from benchmarks.stalls.site import Site, post
from benchmarks.tidings import TOKEN, request

Load = Callable[[Site, float], Awaitable[object]]

_TEXT, _BODY, _BULK = 255_000, 2**20 - 1000, 8 * 2**20 - 1000
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}
_PART = '--b\r\nContent-Disposition: form-data; name="body"\r\n\r\n{}\r\n--b--\r\n'


def _fill(unit: str, size: float) -> str:
    return unit * int(size // len(unit.encode()))


def _sending(build: Callable[[float], bytes], times: int = 1) -> Load:
    """Return the load of sending a request, delivering it, and reading it in an inbox."""

    async def load(site: Site, share: float) -> None:
        data = build(share)
        for _ in range(times):
            await site.exchange(data)
        await site.until_sent()
        for path in ("/v1/recipients/ana/inbox", "/v1/events?limit=1000"):
            await site.exchange(request("GET", path))

    return load


def _event(fields: Callable[[float], dict[str, object]], times: int = 1) -> Load:
    return _sending(
        lambda s: post("/v1/events", {"type": "bench", "title": "T"} | fields(s)), times
    )


def _markdown(build: Callable[[float], str]) -> Load:
    return _event(lambda share: {"format": "markdown", "body": build(share * _TEXT)})


def _raw(path: str, build: Callable[[float], str], headers: dict[str, str] | None = None) -> Load:
    return _sending(lambda share: post(path, build(share).encode(), headers))


def _listing(path: str, start: str, unit: str, end: str, size: int) -> Load:
    return _raw(path, lambda share: start + _fill(f"{unit},", share * size) + unit + end)


def _html(build: Callable[[float], str]) -> Load:
    return _raw("/notify", lambda s: json.dumps({"format": "html", "body": build(s * _BULK)}))


def _mail(build: Callable[[float], str]) -> Load:
    return _raw("/v1/inbound/mail", lambda share: f"Subject: S\n{build(share * _BULK)}")


def _by_smtp(line: str) -> Load:
    async def load(site: Site, share: float) -> None:
        login = base64.b64encode(f"\0bench\0{TOKEN}".encode()).decode()
        async with connected(site.smtp_port) as (reader, writer):
            envelope = "MAIL FROM:<a@b>\r\nRCPT TO:<c@d>\r\nDATA"
            content = f"Subject: S\r\n\r\n{_fill(line, share * _BULK)}.\r\nQUIT\r\n"
            writer.write(f"EHLO a\r\nAUTH PLAIN {login}\r\n{envelope}\r\n{content}".encode())
            if b"Accepted" not in (replies := await reader.read()):
                raise RuntimeError(f"refused: {replies.decode()}")
        await site.until_sent()

    return load


def _nested_parts(size: float) -> str:
    levels = (f"Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n" for n in range(19))
    return "".join(levels) + "\n" + _fill("a line of the text ..\n", size - 2000)


def _alerts(share: float) -> str:
    alerts = [
        {"labels": {"alertname": "Down", "host": f"{number:0100}"}, "annotations": {"a": "b" * 150}}
        for number in range(int(share * 25_000))
    ]
    return json.dumps({"alerts": alerts})


def _names(share: float) -> str:
    event = {"title": "T", "to": [f"someone {n}" for n in range(9000)], "channels": "inbox"}
    return json.dumps([event] * int(share * 40))


INPUTS: dict[str, Load] = {
    "Markdown: a table of 14,000 bold rows": _markdown(
        lambda size: "| a | b |\n|-|-|\n" + _fill("| **a** | b c d |\n", size)
    ),
    "Markdown: 15,000 styles": _markdown(lambda size: _fill("*😀* " + "a" * 10, size * 0.98)),
    "Markdown: nested emphasis in an image": _markdown(
        lambda size: f"![{_fill('*', size / 2 - 9)}a{_fill('*', size / 2 - 9)}](b)"
    ),
    "Markdown: open brackets": _markdown(lambda size: _fill("[![a", size)),
    "Markdown: cells that are left out": _markdown(
        lambda size: _fill(f"{'|a' * 250}\n{'|-' * 250}\n" + "a\n" * 250 + "\n", size)
    ),
    "Markdown: one long link, used often": _markdown(
        lambda size: f"[a]: http://a.b/{_fill('c', size / 2)}\n\n{_fill('[a] ', size / 2.1)}"
    ),
    "Text: 50 events of quotes and tabs": _event(
        lambda share: {"body": "😀" + _fill('"\t', share * _TEXT)}, times=50
    ),
    "Payload: 20 events of empty objects": _event(
        lambda share: {"payload": {"a": [{}] * int(share * 190_000)}}, times=20
    ),
    "Schema and template: distinct objects": _event(
        lambda s: {"type": "list", "payload": {"rows": [{"n": n} for n in range(int(s * 70_000))]}}
    ),
    "Schema: a pattern that backtracks": _event(
        lambda share: {"type": "list", "payload": {"word": _fill("a", share * _BODY) + "!"}}
    ),
    "JSON: unknown keys": _event(lambda share: dict.fromkeys(map(str, range(int(share * 60_000))))),
    "JSON: a batch of empty objects": _listing("/v1/events/batch", "[", "{}", "]", _BULK),
    "JSON: a batch of long audiences": _raw("/v1/events/batch", _names),
    "JSON: a batch of long texts": _raw(
        "/v1/events/batch",
        lambda share: json.dumps([{"body": "a" * 8000, "to": "ana"}] * int(share * 1000)),
    ),
    "Alertmanager: empty alerts": _listing(
        "/v1/inbound/alertmanager", '{"alerts":[', "{}", "]}", 1_500_000
    ),
    "Alertmanager: 25,000 alerts": _raw("/v1/inbound/alertmanager", _alerts),
    "Slack: empty blocks": _listing(
        f"/hooks/{TOKEN}", '{"text":"a","blocks":[', "{}", "]}", 74_000
    ),
    "ntfy: tags": _listing("/", '{"topic":"topic","tags":[', '"a"', "]}", 190_000),
    "Apprise: 230,000 rows of HTML": _html(
        lambda size: _fill("<tr><td>a</td><td>b</td></tr>  ", size)
    ),
    "Apprise: nested lists in HTML": _html(lambda size: _fill("<ul><li>a", size)),
    "Apprise: a form of escapes": _raw(
        "/notify", lambda s: "body=" + _fill("%41é", s * _BULK), _FORM
    ),
    "Apprise: a form of near boundaries": _raw(
        "/notify", lambda share: _PART.format(_fill("\r\n--", share * _BULK)), _MULTIPART
    ),
    "Mail: headers": _mail(lambda size: _fill("X-A: =?utf-8?q?a?= b\n", size) + "\nText"),
    "Mail: nested parts": _mail(_nested_parts),
    "SMTP: short lines": _by_smtp("a.\r\n"),
}
