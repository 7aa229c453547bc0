"""Turns text or Markdown into a `Body`: styled text and safe HTML."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING

from daemon.model.computing import count_bytes
from daemon.model.message import Body, Span, Style

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_STYLES: dict[str, Style] = {
    "strong": "bold",
    "heading": "bold",
    "em": "italic",
    "s": "strike",
    "blockquote": "quote",
}
LinkResolver = Callable[[str], str | None]
# A long link that is defined once and used many times would otherwise give gigabytes.
_MOST_GROWTH = 12
_ALWAYS_ALLOWED = 100_000


def text_body(text: str) -> Body:
    count_bytes(len(text))
    html = f'<p style="white-space:pre-wrap">{escape(text)}</p>' if text else ""
    return Body(text, (), html)


def join_bodies(parts: Sequence[Body]) -> Body:
    spans: list[Span] = []
    shift = 0
    for part in parts:
        spans += [replace(s, start=s.start + shift, end=s.end + shift) for s in part.spans]
        shift += len(part.text)
    text, html = "".join(part.text for part in parts), "".join(part.html for part in parts)
    return Body(text, tuple(spans), html)


def with_paragraph(body: Body, text: str) -> Body:
    """Return the body with a paragraph of plain text after it."""
    return join_bodies([body, Body("\n\n" if body.text else ""), text_body(text)])


def markdown_body(
    source: str,
    resolve_link: LinkResolver,
    fill: Callable[[str], str] = str,
    path_of: LinkResolver = lambda _: None,
) -> Body:
    """Return the body that the Markdown stands for, or its source if that is too complex.

    `resolve_link` gives a link's final URL. Without one the link keeps its words, followed by what
    `path_of` gives. `fill` is applied to text after parsing, so what it inserts is never markup.
    """
    from daemon.catalog.markdown_parser import TooComplex, parse_markdown

    filled = fill(source)
    writer = _Writer(resolve_link, fill, path_of, _ALWAYS_ALLOWED + _MOST_GROWTH * len(filled))
    try:
        writer.write_all(parse_markdown(source))
    except (TooComplex, OverflowError):
        return text_body(filled)
    return Body("".join(writer.text), tuple(writer.spans), "".join(writer.html))


class _Writer:
    """Writes text and HTML in one walk of the tree, so that they cannot disagree."""

    def __init__(
        self,
        resolve_link: LinkResolver,
        fill: Callable[[str], str],
        path_of: LinkResolver,
        room: int,
    ) -> None:
        self._resolve_link = resolve_link
        self._fill = fill
        self._path_of = path_of
        self.text: list[str] = []
        self.html: list[str] = []
        self.spans: list[Span] = []
        self._room = room
        self._length = 0
        self._indent = ""

    def write_all(self, nodes: Sequence["SyntaxTreeNode"], between: str = "\n\n") -> None:
        for index, node in enumerate(nodes):
            if index and node.block:
                self._add(between + self._indent, "")
            self._write(node)

    def _write(self, node: "SyntaxTreeNode") -> None:
        match node.type:
            case "text" | "text_special":
                self._words(node.content)
            case "softbreak" | "hardbreak":
                self._add("\n" + self._indent, "<br>\n")
            case "hr":
                self._add("———", "<hr>")
            case "code_inline":
                self._literal("code", "<code>", node.content, "</code>")
            case "fence" | "code_block":
                self._literal("pre", "<pre><code>", node.content.rstrip("\n"), "</code></pre>")
            case "link" | "image":
                self._link(node)
            case "list_item":
                self._item(node)
            case "inline":
                self.write_all(node.children)
            case _:
                self._container(node)

    def _add(self, text: str, html: str) -> None:
        self.text.append(text)
        self.html.append(html)
        self._length += len(text)
        self._room -= len(text) + len(html)
        if self._room < 0:
            raise OverflowError("the body is out of proportion to its source")

    def _words(self, source: str) -> None:
        words = self._fill(source)
        self._add(words, escape(words).replace("\n", "<br>\n"))

    def _mark(self, style: Style, start: int, url: str | None = None) -> None:
        if self._length > start:
            self.spans.append(Span(style, start, self._length, url))

    def _literal(self, style: Style, opening: str, source: str, closing: str) -> None:
        start, words = self._length, self._fill(source)
        self._add(words, opening + escape(words) + closing)
        self._mark(style, start)

    def _link(self, node: "SyntaxTreeNode") -> None:
        # An image becomes a link: loading it would tell its host who read the message, and when.
        target = str(node.attrs.get("href") or node.attrs.get("src") or "")
        count_bytes(len(target))
        url = self._resolve_link(target)
        self._room -= len(target)
        if url is None:
            self.write_all(node.children)
            if path := self._path_of(target):
                self._add(f" ({path})", escape(f" ({path})"))
            return
        start = self._length
        self._add("", f'<a href="{escape(url)}">')
        self.write_all(node.children)
        if self._length == start:
            self._add(url, escape(url))
        self._add("", "</a>")
        self._mark("link", start, url)

    def _item(self, node: "SyntaxTreeNode") -> None:
        bullet = f"{node.info}. " if node.info else "• "
        self._add(bullet, "<li>")
        outer, self._indent = self._indent, self._indent + " " * len(bullet)
        self.write_all(node.children, "\n")
        self._indent = outer
        self._add("", "</li>")

    def _container(self, node: "SyntaxTreeNode") -> None:
        start = self._length
        first_number = f' start="{int(node.attrs["start"])}"' if "start" in node.attrs else ""
        self._add("", "" if node.hidden else f"<{node.tag}{first_number}>")
        between = {"tr": " | ", "blockquote": "\n\n"}.get(node.type, "\n")
        self.write_all(node.children, between)
        self._add("", "" if node.hidden else f"</{node.tag}>")
        if node.type in _STYLES:
            self._mark(_STYLES[node.type], start)
