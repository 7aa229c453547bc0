"""A link gives out one file for a while, and never as a page."""

from urllib.parse import unquote

import httpx
import pytest

from daemon.attachments.metadata import clean_name, clean_type
from tests.support.files import PNG, inline
from tests.support.people import DAY, run_with_people
from tests.support.providers import PUBLIC_URL, links_in
from tests.support.site import bearer

SCRIPT = b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>"


async def test_a_channel_that_knows_nothing_of_files_gets_a_link_that_expires(site, providers):
    async with (
        run_with_people(site, server={"public_url": PUBLIC_URL}) as daemon,
        httpx.AsyncClient(base_url=daemon.url, trust_env=False) as stranger,
    ):
        await daemon.send("Log", body="See", to="ana", attachments=[inline(), inline("b", b"b")])
        message = providers["mail"].sent[0].message
        first, second = links_in(message.body.plain, "files")
        assert (message.attachments, (await stranger.get(first)).text) == ((), "A line\n")
        assert (await stranger.head(second)).headers["content-length"] == "1"
        forged = f"{second.split('.')[0]}.{first.split('.', 1)[1]}"
        assert (await stranger.get(forged)).status_code == 404
        daemon.clock.advance(29 * DAY)
        assert (await stranger.get(first)).status_code == 200
        daemon.clock.advance(DAY + 1)
        expired = await stranger.get(first)
        assert (expired.status_code, "expired" in expired.text) == (410, True)


async def test_without_a_public_url_the_text_says_what_it_lacks(site, providers):
    async with run_with_people(site) as daemon:
        await daemon.send("Log", body="See", to="ana", attachments=[inline()])
    body = providers["mail"].sent[0].message.body.plain
    assert body == "See\n\nAttachment not included: log.txt, 7 B"


async def test_only_what_is_seen_to_be_an_image_is_shown(site):
    files = [
        inline("a.svg", SCRIPT, "image/svg+xml"),
        inline("a.png", SCRIPT, "image/png"),
        inline('é"\r\nSet-Cookie: a=b.html', SCRIPT, "text/html\r\nX: y"),
        inline("a.html", PNG, "text/html"),
    ]
    async with site.run() as daemon:
        event = await daemon.get(f"/v1/events/{await daemon.publish('T', attachments=files)}")
        served = [(await daemon.http.get(f"/{f['path']}")).headers for f in event["attachments"]]
    assert [(h["content-type"], h["content-disposition"].split(";")[0]) for h in served] == [
        *[("application/octet-stream", "attachment")] * 3,
        ("image/png", "inline"),
    ]
    assert unquote(served[2]["content-disposition"]).endswith("''é\" Set-Cookie: a=b.html")
    for headers in served:
        assert headers["content-security-policy"] == "default-src 'none'; sandbox"
        assert (headers["x-content-type-options"], "set-cookie" in headers) == ("nosniff", False)


async def test_a_publish_key_cannot_read_its_files_back(site):
    async with site.run(keys={"cron": {"token": "token-of-cron"}}) as daemon:
        key = bearer("token-of-cron")
        event = await daemon.publish("T", attachments=[inline()], headers=key)
        assert (await daemon.get(f"/v1/events/{event}", headers=key))["attachments"] == []


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\ana\\Report 1.pdf", "Report 1.pdf"),
        ("a\u202egpj.exe", "a gpj.exe"),
        ("..", ""),
        (".bashrc", ".bashrc"),
        ("é" * 500 + ".txt", "é" * 49 + "…" + "é" * 47 + ".txt"),
    ],
)
def test_a_name_is_one_short_line_without_a_path(given, name):
    assert clean_name(given) == name


def test_a_type_keeps_its_charset_and_is_guessed_only_if_missing():
    assert clean_type('Text/CSV; x=y; charset="Latin1"', "a.txt") == "text/csv; charset=latin1"
    assert clean_type("", "a.pdf") == "application/pdf"
    assert clean_type("", "a.txt.gz") == "application/octet-stream"
