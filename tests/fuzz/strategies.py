"""Inputs that are nearly right. Noise alone would be refused by a parser's first line."""

import json
from base64 import b64encode
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st


def examples(seeded, long=1500):
    """How many to try under each profile. A test's examples share its fixtures on purpose."""
    is_long = settings.get_current_profile_name() == "long"
    shared = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
    return settings(max_examples=long if is_long else seeded, suppress_health_check=shared)


def one(*choices):
    return st.sampled_from(choices)


def joined(pieces, between="", most=6, least=1):
    return st.lists(pieces, min_size=least, max_size=most).map(between.join)


def filled(template, *parts):
    return st.tuples(*parts).map(lambda values: template.format(*values))


def mostly(usual, odd, one_in=6):
    """One odd part spoils a whole request, so each must be rare."""
    return st.sampled_from([usual] * (one_in - 1) + [odd]).flatmap(lambda chosen: chosen)


def some_of(required=None, /, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def raw(text):
    """UTF-8, except that a lone surrogate gives the bytes that UTF-8 forbids."""
    return text if isinstance(text, bytes) else text.encode(errors="surrogatepass")


AWKWARD = (
    *("disk full", "é", "語", "😀", "e\u0301", "İ", "ß", "²", "٣", "\u202e", "\ufeff", "\uffff"),
    *(" ", "\t", "\n", "\r\n", "\r", "\0", "\x1b[31m", "\x7f", "\x85", "\xa0", "\u2028"),
    *("\\", "\\n", '"', "'", ",", ";", "=", "%", "%00", "&amp;", "&#xD800;", "{{", "{0}", "%s"),
    *("<script>", "**", "`", "[a](/b)", "x" * 300),
)
words = joined(one(*AWKWARD) | st.text(max_size=6), most=3)
"""Any text that UTF-8 can carry."""
plain = one("disk full", "Café ☕", "a", "backup-7")
texts = plain | words
surrogates = one("\ud800", "\udfff", "a\udc80b")
numerals = st.integers(0, 99).map(str) | one(
    *("-1", "007", "1.5", ".", "1.", "1e9", "1e999", "nan", "inf", "²", "٣", "1_0", "0x10"),
    *(str(2**31), str(2**63), "9" * 30, "9" * 400, "9" * 5000, "0." + "0" * 400 + "1"),
)
# Links are only ever text here: no channel in these tests opens one.
web_urls = filled(
    "{}{}",
    one("https://example.org/", "http://[::1]:80/", "http://[", "https://é.example:99999/"),
    one("", "a?b=c#d", "(a)", "a b", '"><b>', "%", "%ED%A0%80", "\0", "\n", "x" * 3100),
)
urls = web_urls | one(
    *("/orders/7", "//example.org", "mailto:a@example.org", "app://x", "#", ":", " "),
    *("javascript:alert(1)", " JaVa\tScript:x", "\x01javascript:x", "\xa0javascript:x"),
    *("data:text/html,x", "data:image/png;base64,AA", "vbscript:x", "file:///x", "blob:x"),
)
# Python has codecs that are no character sets, and some that can give a lone surrogate.
charsets = one(
    *("utf-8", "us-ascii", "ISO-8859-1", "utf-16", "shift_jis", "iso-2022-kr", "utf-7"),
    *("raw_unicode_escape", "idna", "punycode", "hex", "undefined", "x-user-defined", "odd", "é"),
    *("", "a\0"),
)
in_any_charset = texts | one("+2AA-", "\\ud800", "xn--a", "\x1b$B")
encoded_words = st.builds(
    lambda charset, text, form: form.format(
        charset, b64encode(raw(text)).decode(), quote_from_bytes(raw(text)).replace("%", "=")
    ),
    charsets,
    in_any_charset,
    one("=?{0}?B?{1}?=", "=?{0}?q?{2}?=", "=?{0}?b?{1}A?=", "=?{0}*en?Q?{2}=?= =?utf-8?B?{1}?="),
)

_markdown_pieces = (
    one(
        *("*", "**", "_", "~~", "`", "\n```\n", "\n", "\n\n", "  \n", "\n# ", "\n> ", "\n- "),
        *("\n7. ", "\n    ", "\n---\n", "\n|a|b|\n|-|:-:|\n|", "|", "[", "]", "![", "[r]", "\\"),
        *("&#0;", "&#x110000;", "&lt;", "<script>alert(1)</script>", "<img src=x onerror=y>"),
        *("[a](java&#115;cript:x)", "[a](&#1;javascript:x)", "[a](http://xn--a.example)"),
    )
    | texts
    | filled("{0}{1}{0}", one("*", "**", "~~", "`", "\n```\n"), plain)
    | st.builds(
        str.format,
        one(
            *("[{1}]({0})", "[{1}](<{0}>)", "![{1}]({0} 't')", "<{0}>", "\n\n[r]: {0}\n\n"),
            *("[]({0})", "[![{1}]({0}) `c`]({0})"),
        ),
        urls,
        texts,
    )
)
markdown = joined(_markdown_pieces, most=10)

_tags = one(
    *("p", "div", "a", "b", "br", "pre", "ul", "ol", "li", "table", "tr", "td", "h1", "q", "img"),
    *("script", "style", "title", "html", "body", "head", "textarea", "plaintext", "svg", "o:p"),
)
_attributes = filled(
    ' {}="{}"', one("href", "style", "value", "start", "charset"), urls | numerals
) | one("", " a", ' style="margin-left:9e9em"')
html = joined(
    texts
    | filled("<{0}{1}>{2}</{0}>", _tags, _attributes, texts)
    | st.builds(str.format, one("<{}>", "</{}>", "<{}/>", "<{} "), _tags)
    | one(
        *("<!--", "-->", "<![CDATA[", "<!DOCTYPE html>", "<?xml encoding='utf-16'?>", "&#0;"),
        *("&#99999999999;", "<meta charset=utf-7>", "<ul><li>" * 70, "</html>", "<", "&"),
    ),
    most=8,
)


@st.composite
def _damaged(draw, originals):
    data = draw(originals)
    start = draw(st.integers(0, len(data)))
    end = start + draw(one(0, 1, 5, len(data)))
    patch = draw(one(b"", b"\0", b"\xff", b"\xed\xa0\x80", b'"', b"\\", b"\n", data[start:end] * 2))
    return data[:start] + patch + data[end:]


def now_and_then_damaged(originals):
    """Bytes, at times cut short, or with a piece lost, doubled or replaced."""
    return mostly(originals, _damaged(originals), one_in=8)


class Verbatim(str):
    """JSON that `json.dumps` would not write."""


wrong_values = (
    one(None, True, False, 0, -1, 1.5, 2**63, -(10**30), "", " ", "\0", [], {}, [None], [[]])
    | one({"": {}}, ["a", 1], {"text": 1}, [{}], "\ud800", {"\udc00": 1})
    | one(
        *("1e999", "-1e999", "[1e999]", "NaN", "-0.0", "9" * 400, "9" * 5000, '{"a":1,"a":2}'),
        *("[" * depth + "]" * depth for depth in (90, 190, 3000)),
        *('{"text":' * depth + '"a"' + "}" * depth for depth in (90, 190)),
    ).map(Verbatim)
)


def to_json(value):
    match value:
        case Verbatim():
            return value
        case dict():
            return "{" + ",".join(f"{json.dumps(k)}:{to_json(v)}" for k, v in value.items()) + "}"
        case list():
            return "[" + ",".join(map(to_json, value)) + "]"
    return json.dumps(value)


def _paths(value, path=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from _paths(value[step], (*path, step))
    yield path


def _replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], new)
    return copy


@st.composite
def json_texts(draw, documents):
    """The documents as JSON, a third of them with a wrong value at some place."""
    document = draw(documents)
    if draw(one(False, False, True)):
        document = _replaced(document, draw(one(*_paths(document))), draw(wrong_values))
    return to_json(document)


class Content(NamedTuple):
    type: str
    data: bytes


def json_bodies(documents):
    media_types = one("application/json", "application/x-www-form-urlencoded", "")
    return st.builds(Content, media_types, now_and_then_damaged(json_texts(documents).map(raw)))


def _pairs(fields):
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            yield name, value if isinstance(value, str | bytes) else json.dumps(value)


def urlencoded(fields):
    pairs = ((quote_from_bytes(raw(part)) for part in pair) for pair in _pairs(fields))
    return "&".join(map("=".join, pairs))


def form_bodies(fields):
    data = now_and_then_damaged(fields.map(urlencoded).map(raw))
    return st.builds(Content, st.just("application/x-www-form-urlencoded"), data)


def multipart(fields, more=""):
    """`more` follows the name of the last part."""
    pairs = list(_pairs(fields))
    parts = (
        b'--b\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
        % (raw(name), raw(more) * (number == len(pairs)), raw(value))
        for number, (name, value) in enumerate(pairs, 1)
    )
    return b"".join(parts) + b"--b--\r\n"


def multipart_bodies(fields):
    parameters = mostly(
        st.just("; boundary=b") | filled("; boundary=b; charset={}", charsets),
        one("", "; boundary=", '; boundary="b', "; boundary=c", "; boundary*0*=a'b'%ff"),
        one_in=10,
    )
    more = mostly(
        st.just(""),
        filled('; filename="{}"', in_any_charset)
        | filled("; filename*={}''%ff+2AA-", charsets)
        | one("; name*=a; name*0=b", "\r\nContent-Transfer-Encoding: base64", "\r\nno colon"),
        one_in=3,
    )
    data = now_and_then_damaged(st.builds(multipart, fields, more))
    return st.builds(Content, filled("multipart/form-data{}", parameters), data)
