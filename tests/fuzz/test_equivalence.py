"""The shortcuts that save memory must agree with the parsers that they stand in for."""

import json
from urllib.parse import parse_qsl

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from daemon.api.bodies import _count_values
from daemon.api.compat.fields import _form
from daemon.model.errors import Invalid
from tests.fuzz.strategies import examples, joined, one

# A value is decoded in pieces of 16,384 bytes, and an escape may lie across the cut.
padding = st.integers(16_378, 16_386).map(lambda length: b"x" * length)
form_pieces = one(
    *(b"a=", b"&a=", b"&b=", b"&", b"=", b"+", b";", b"%", b"%4", b"%41", b"%2B", b"%26", b"%25"),
    *(b"%zz", b"%00", b"%C3", b"%a9", b"%F0%9F%98%80", b"%ED%A0%80", b"\xc3", b"\xa9", b"\n"),
)
forms = st.lists(form_pieces | st.binary(max_size=3) | padding, max_size=10).map(b"".join)


@examples(50, long=6000)
@given(one(b"a=", b""), forms)
@example(b"a=", b"x" * 16_383 + b"%C3%A9")
@example(b"a=", b"x" * 16_382 + b"%C3%A9")
@example(b"a=", b"x" * 16_381 + b"%C3%A9")
def test_a_form_is_read_as_the_standard_library_reads_it(start, rest):
    wanted = {}
    # Latin-1 carries the bytes through, so that raw and escaped ones can make one character.
    for pair in parse_qsl((start + rest).decode("latin-1"), encoding="latin-1"):
        try:
            name, value = (part.encode("latin-1").decode("utf-8-sig") for part in pair)
        except UnicodeDecodeError:
            with pytest.raises(Invalid, match="is not UTF-8"):
                _form(start + rest, None)
            return
        wanted.setdefault(name, []).append(value)
    assert _form(start + rest, None) == {n: v[0] if len(v) == 1 else v for n, v in wanted.items()}


strings = joined(one(",", "[", "{", "]", '"', "\\", '\\"', '",', "é", "\n", ",,,,,,,,"), least=0)
documents = st.recursive(
    strings | one(None, True, 0, -1.5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(strings, inner, max_size=4),
    max_leaves=10,
)
layouts = one({}, {"separators": (",", ":")}, {"indent": 1, "ensure_ascii": False})


def values_in(document):
    yield document
    if isinstance(document, dict | list):
        for inner in document.values() if isinstance(document, dict) else document:
            yield from values_in(inner)


@examples(30, long=4000)
@given(documents, layouts)
@example({"\\": ['\\",[', {}], '"': "\\\\"}, {})
def test_values_are_counted_whatever_the_strings_hold(document, layout):
    body, values = json.dumps(document, **layout).encode(), list(values_in(document))
    # No punctuation leads to the outermost value, and an empty container looks as if it held one.
    punctuation = len(values) - 1 + sum(value in ([], {}) for value in values)
    for most in range(1, punctuation + 3):
        count = _count_values(body, most)
        assert count >= len(values) - 1
        assert (count > most) == (punctuation > most)
