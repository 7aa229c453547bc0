"""Decides which links may be entities. One that Telegram refuses would fail the whole message."""

import re
from dataclasses import replace
from ipaddress import IPv6Address

from daemon.channels import Body, Span

LONGEST_URL_BYTES = 3000
_WEB_URL = re.compile(
    r"https?://(?:[\w-]+(?:\.[\w-]+)+|\[(?P<ipv6>[0-9a-f:]+)\])"
    r"(?::(?P<port>[1-9][0-9]{0,4}))?(?:[/?#]\S*)?",
    re.IGNORECASE,
)


def is_linkable(url: str) -> bool:
    """Return whether `url` may be a link entity. Any other is shown as text."""
    match = _WEB_URL.fullmatch(url)
    if not match or not url.isprintable() or len(url.encode()) > LONGEST_URL_BYTES:
        return False
    try:
        IPv6Address(match["ipv6"] or "::")
    except ValueError:
        return False
    return int(match["port"] or 0) <= 65535


def spell_out_refused_links(body: Body) -> Body:
    """Return `body` with the target after the words of each link that cannot be an entity."""
    spans = _without_nesting_in_links(body.spans)
    refused = [span for span in spans if span.url is not None and not is_linkable(span.url)]
    pieces, moved, length, done = [], {}, 0, 0
    targets = {span.end: _target(body, span) for span in refused}
    for offset in sorted({edge for span in spans for edge in (span.start, span.end)}):
        pieces.append(body.text[done:offset] + targets.get(offset, ""))
        length += len(pieces[-1])
        moved[offset], done = length, offset
    kept = (span for span in spans if span.url is None or is_linkable(span.url))
    return Body(
        "".join(pieces) + body.text[done:],
        tuple(replace(span, start=moved[span.start], end=moved[span.end]) for span in kept),
    )


def _target(body: Body, link: Span) -> str:
    words = body.text[link.start : link.end]
    url = link.url or words
    return "" if words in (url, url.removeprefix("mailto:")) else f" ({url})"


def _without_nesting_in_links(spans: tuple[Span, ...]) -> list[Span]:
    """Drop code and links inside a link, for which Telegram might drop the outer one."""
    kept, link_end = [], 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.url is None)):
        if span.start < link_end and span.style in ("link", "code"):
            continue
        if span.url is not None:
            link_end = span.end
        kept.append(span)
    return kept
