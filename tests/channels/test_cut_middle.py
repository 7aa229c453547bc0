import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.model.text import cut_middle

SIZES = [len, lambda text: len(text.encode()), lambda text: len(json.dumps(text)) - 2]


def test_a_text_that_fits_is_unchanged():
    assert cut_middle("12345", 5) == "12345"


def test_the_start_and_the_end_stay_around_a_mark():
    assert cut_middle("START" + "x" * 1_000_000 + "FATAL", 15) == "START […] FATAL"


@given(st.text(max_size=80), st.integers(0, 60), st.sampled_from(SIZES))
def test_the_result_fits_by_any_measure(text, limit, size):
    cut = cut_middle(text, limit, size, mark="\ue000")
    assert size(cut) <= limit
    if cut not in (text, "", "…") and "\ue000" not in text:
        head, tail = cut.split("\ue000")
        assert text.startswith(head)
        assert text.endswith(tail)
        assert len(head) + len(tail) < len(text)


@pytest.mark.parametrize("grapheme", ["e\u0301", "🇩🇪", "👩‍👩‍👧", "👍🏽", "\r\n"])
@pytest.mark.parametrize("limit", range(300, 306))
def test_no_grapheme_is_split(grapheme, limit):
    head, tail = cut_middle(grapheme * 500, limit).split(" […] ")
    assert head
    assert tail
    assert head.replace(grapheme, "") == tail.replace(grapheme, "") == ""


def test_endless_accents_are_cut_anywhere():
    assert len(cut_middle("e" + "\u0301" * 5000, 200)) == 200


@pytest.mark.parametrize(("limit", "expected"), [(4, "…"), (0, ""), (-3, "")])
def test_a_limit_below_the_mark(limit, expected):
    assert cut_middle("a long text", limit) == expected
