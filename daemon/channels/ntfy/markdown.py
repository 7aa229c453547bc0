"""Writes styled text as Markdown in which the text itself can never become markup."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from daemon.channels import Body, Span

_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
_MARKUP = re.compile(
    r"[\\`*\[\]<~|]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"  # "_" inside a word is only a letter
    r"|!$|^(?:\s*)[-+#>=]|^(?:\s*\d+)[.)]",
    re.MULTILINE,
)
_LINE_BREAK = re.compile(r"(?<=\S) *\n(?=[^\n])")


def markdown_of(body: Body) -> str:
    spans = list(reversed(body.spans))  # Of two over the same text, the later is the outer one.
    spans.sort(key=lambda span: (span.start, -span.end))
    return "".join(_write(body.text, spans, 0, len(body.text)))


def _write(text: str, spans: list[Span], start: int, end: int) -> Iterator[str]:
    """Yield `text[start:end]`, taking the spans that begin in it off the front of `spans`."""
    while spans and spans[0].start < end:
        span = spans.pop(0)
        yield _escaped(text, start, span.start)
        inner = "".join(_write(text, spans, span.start, span.end))
        yield _styled(span, inner, text[span.start : span.end])
        start = span.end
    yield _escaped(text, start, end)


def _escaped(text: str, start: int, end: int) -> str:
    escaped = _MARKUP.sub(lambda mark: f"{mark[0][:-1]}\\{mark[0][-1]}", text[start:end])
    # The neighbours decide whether a line break at an edge is one within a paragraph.
    before, after = text[max(0, start - 1) : start], text[end : end + 1]
    edged = ("x" if before.strip() else "\n") + escaped + ("x" if after.strip() else "\n")
    return _LINE_BREAK.sub("  \n", edged)[1:-1]


def _styled(span: Span, inner: str, literal: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", literal)), default=0) + 1)
    match span.style:
        case "pre":
            return f"{ticks}``\n{literal}\n{ticks}``"
        case "code":
            space = " " * ("`" in literal)
            return f"{ticks}{space}{literal}{space}{ticks}"
        case "quote":
            return "> " + inner.replace("\n", "\n> ")
        case "link":
            target = quote(span.url or "", safe="%/:?#[]@!$&'*+,;=")
            return f"[{inner}]({target})"
    return f"{_MARKS[span.style]}{inner}{_MARKS[span.style]}"
