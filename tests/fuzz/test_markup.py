"""Markdown as a `Body`, and that body as Telegram's parts."""

import re
from dataclasses import replace
from html.parser import HTMLParser
from itertools import combinations

from hypothesis import example, given
from hypothesis import strategies as st

from daemon.catalog.links import Site, link_or_path
from daemon.catalog.markup import markdown_body
from daemon.channels.telegram.parts import entities_of, lay_out
from daemon.testing.harness import make_message
from tests.fuzz.strategies import examples, filled, markdown, mostly, one, surrogates, texts, urls

TAGS = {
    *("p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}
ATTRIBUTES = {("a", "href"), ("ol", "start"), ("p", "style")}
UNSAFE = ("javascript:", "vbscript:", "data:", "blob:", "file:")

sources = mostly(markdown, filled("{}{}{}", markdown, surrogates, markdown), one_in=10)
sites = one(Site("Shop", "https://shop.example", None), Site("Shop", None, None))


def body_of(source, site):
    return markdown_body(
        source,
        lambda target: link_or_path(target, site).url,
        path_of=lambda target: link_or_path(target, site).path,
    )


def is_unsafe(url):
    """Reads the scheme as a browser does."""
    return re.sub(r"\A[\0- ]+|[\t\r\n]", "", url).lower().startswith(UNSAFE)


class SafeHtml(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = []

    def handle_starttag(self, tag, attrs):
        assert tag in TAGS
        for name, value in attrs:
            assert (tag, name) in ATTRIBUTES
            assert not is_unsafe(value)
        if tag not in ("br", "hr"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag


@examples(50, long=6000)
@given(sources, sites)
@example("[a](javascript:x) ![b](data:image/png;base64,AA) <script>", Site("Shop", None, None))
def test_any_markdown_gives_nested_spans_and_safe_html(source, site):
    body = body_of(source, site)
    for span in body.spans:
        assert 0 <= span.start < span.end <= len(body.text)
        assert (span.style == "link") == bool(span.url)
        assert not is_unsafe(span.url or "")
    for first, second in combinations(sorted(body.spans, key=lambda s: (s.start, -s.end)), 2):
        assert second.end <= first.end or second.start >= first.end
    parser = SafeHtml()
    parser.feed(body.html)
    parser.close()
    assert parser.open == []


def units(text):
    return len(text.encode("utf-16-le")) // 2


@examples(20, long=1000)
@given(sources, one(1, 1, 30, 300), sites, texts, st.none() | urls, st.integers(1, 4))
def test_any_markdown_stays_within_telegrams_limits(source, times, site, title, link, max_parts):
    body = body_of((source * times)[:12_000], site)
    message = replace(make_message("Title"), title=title or "Title", body=body, link=link)
    parts = lay_out(message, max_parts)
    assert len(parts) <= max_parts
    for part in parts:
        assert part.text.strip()
        assert units(part.text) <= 4096
        entities = entities_of(part)
        assert len(entities) <= 100
        assert sum(len((each.url or "").encode()) for each in entities) <= 9500
        for each in entities:
            assert 0 <= each.offset < each.offset + each.length <= units(part.text)
