"""Splitting and entity offsets, for any text."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.channels import Body, Span
from daemon.channels.telegram.parts import entities_of, lay_out
from daemon.testing.harness import make_message

runs = st.builds(
    lambda piece, times: piece * times,
    st.text("ab.é語😀𝄞 \n", min_size=1, max_size=6),
    st.sampled_from([1, 7, 300, 1100, 2048]),
)
texts = st.lists(runs, min_size=1, max_size=5).map("".join)
awkward = st.lists(
    st.characters() | st.sampled_from(["\ud800", "\x1b[31m", "\t", "\r", "😀" * 1500, " " * 5000])
).map("".join)
styles = st.sampled_from([None, "bold", "italic", "code", "link"])


def utf16(text):
    return text.encode("utf-16-le")


def covered(part, entity):
    return utf16(part.text)[2 * entity.offset : 2 * (entity.offset + entity.length)].decode(
        "utf-16-le"
    )


def visible(text):
    return "".join(text.split())


def parts_of(body, max_parts=100):
    message = replace(make_message(" ", title_is_derived=True), body=body)
    return lay_out(message, max_parts)


def body_of(pieces, url="https://example.org"):
    text, spans = "", []
    for words, style in pieces:
        if style:
            target = url if style == "link" else None
            spans.append(Span(style, len(text), len(text) + len(words), target))
        text += words
    return Body(text, tuple(spans))


@given(texts)
def test_the_parts_fit_and_together_are_the_text(text):
    parts = parts_of(Body(text))
    assert all(part.text.strip() and len(utf16(part.text)) <= 2 * 4096 for part in parts)
    assert visible("".join(part.text for part in parts)) == visible(text)


@given(st.lists(st.tuples(runs, styles), max_size=6))
def test_entities_cover_the_same_characters_after_splitting(pieces):
    parts = parts_of(body_of(pieces))
    found = [(e.type, covered(part, e)) for part in parts for e in entities_of(part)]
    for style, kind in ("bold", "bold"), ("code", "code"), ("link", "text_link"):
        wanted = "".join(words for words, given in pieces if given == style)
        assert visible("".join(words for type_, words in found if type_ == kind)) == visible(wanted)


@given(
    awkward,
    st.lists(st.tuples(awkward, styles), max_size=4),
    st.sampled_from(
        ["https://a.b/", "http://nas/", "https://a.b/" + "é" * 3000, "http://a.b/\udc00"]
    ),
    st.integers(1, 3),
)
def test_any_message_stays_within_every_limit(title, pieces, url, max_parts):
    message = replace(make_message(title, link=url), body=body_of(pieces, url))
    parts = lay_out(message, max_parts)
    assert 1 <= len(parts) <= max_parts
    for part in parts:
        assert 0 < len(utf16(part.text)) <= 2 * 4096
        assert all(len(utf16(covered(part, e))) == 2 * e.length > 0 for e in entities_of(part))
    assert len(url) > 2000 or url[:10] in parts[-1].plain


@pytest.mark.parametrize(("text", "count"), [("a" * 4096, 1), ("a" * 4097, 2), ("😀" * 2049, 2)])
def test_the_limit_is_4096_utf16_units(text, count):
    assert len(parts_of(Body(text))) == count


@pytest.mark.parametrize("separators", [["\n\n", "\n", ". ", " "], ["\n", ". ", " "], [". ", " "]])
def test_the_strongest_break_is_chosen(separators):
    text = "a" * 3000 + "bbb".join(separators) + "c" * 2000
    assert parts_of(Body(text))[0].text == "a" * 3000 + separators[0]


@pytest.mark.parametrize("glyph", ["e\u0301", "👩\u200d👩\u200d👧", "👍🏽", "🇫🇷", "❤\ufe0f"])
@pytest.mark.parametrize("shift", range(4))
def test_a_cut_in_unbroken_text_leaves_glyphs_whole(glyph, shift):
    parts = parts_of(Body("x" * shift + glyph * 2500))
    assert len(parts) > 1
    assert all(part.text.replace(glyph, "").strip("x") == "" for part in parts)


def test_tab_stops_and_styles_survive_cleaning_together():
    (part,) = parts_of(body_of([("\x1b[32mab", None), ("c\td", "bold"), ("\te", None)]))
    assert part.text == "abc     d       e"
    assert [covered(part, entity) for entity in entities_of(part)] == ["c     d"]
