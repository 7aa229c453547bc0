"""Converts HTML to plain text. Import it on first use, since it loads lxml."""

import re
from collections.abc import Mapping
from xml.etree.ElementTree import Element, TreeBuilder

from inscriptis.css_profiles import STRICT_CSS_PROFILE
from inscriptis.html_engine import Inscriptis
from inscriptis.html_properties import Display
from inscriptis.model.config import ParserConfig
from inscriptis.model.html_element import HtmlElement
from inscriptis.model.tag import CustomHtmlTagHandlerMapping
from lxml.etree import HTMLParser

from daemon.api.compat.drafts import BODY_CUT_MARK
from daemon.model.computing import count_steps
from daemon.model.text import cut_middle

LONGEST_HTML = 512_000
_DEEPEST = 64
_CHARACTERS_A_STEP = 2
_SPLIT = "\0"
_PARTIAL_TAG = re.compile(r"\A[^<>]*+>")
_TABLE_TAGS = dict.fromkeys(["table", "tr", "td", "th"])
_CONFIG = ParserConfig(
    css=STRICT_CSS_PROFILE
    | dict.fromkeys(["table", "tr"], HtmlElement(display=Display.block))
    | dict.fromkeys(["td", "th"], HtmlElement(suffix=" ", limit_whitespace_affixes=True)),
    display_links=True,
    # Columns are not aligned: one wide cell would pad every row, to gigabytes.
    custom_html_tag_handler_mapping=CustomHtmlTagHandlerMapping(_TABLE_TAGS, _TABLE_TAGS),
)


def html_to_text(html: str) -> str:
    """Return the text of `html`, without the middle of a very long one. Call it in `compute`."""
    count_steps(len(html) // _CHARACTERS_A_STEP)
    kept = cut_middle(html.replace(_SPLIT, ""), LONGEST_HTML, mark=_SPLIT)
    start, was_cut, end = kept.partition(_SPLIT)
    # Converted apart, or a tag or comment that the cut left open would swallow the end.
    parts = [start, _PARTIAL_TAG.sub("", end)] if was_cut else [start]
    return BODY_CUT_MARK.join(map(_convert, parts))


def _convert(html: str) -> str:
    parser = HTMLParser(target=_ShallowTree())
    parser.feed(html)
    text = Inscriptis(parser.close(), _CONFIG).get_text()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip("\n")


class _ShallowTree:
    """A parser target that flattens deep nesting and keeps no attribute but web links.

    lxml's own tree silently drops what follows `</html>` or 256 unclosed tags.
    """

    def __init__(self) -> None:
        self._builder = TreeBuilder()
        self._builder.start("body", {})
        self._depth = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        link = attributes.get("href", "")
        self._builder.start(tag, {"href": link} if link.startswith(("http://", "https://")) else {})
        if self._depth > _DEEPEST:
            self._builder.end(tag)

    def end(self, tag: str) -> None:
        if self._depth <= _DEEPEST:
            self._builder.end(tag)
        self._depth -= 1

    def data(self, text: str) -> None:
        self._builder.data(text)

    def close(self) -> Element:
        self._builder.end("body")
        return self._builder.close()
