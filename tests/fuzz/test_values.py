"""Durations and rates. Only a `ValueError` becomes a message that names the setting."""

import math
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from daemon.config.values import Duration, Rate, format_duration
from tests.fuzz.strategies import examples, filled, joined, mostly, numerals, one, surrogates, words

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
read_duration = TypeAdapter(Duration).validate_python
read_rate = TypeAdapter(Rate).validate_python

blanks = one("", " ", "\t", "\xa0")
units = mostly(one(*SECONDS, "H"), one("", "y", "min", "ſ", "\0"))
others = words | surrogates | st.floats() | st.integers() | one(None, True, [], {"s": 1}, b"1s")
durations = joined(filled("{}{}{}", numerals, blanks, units), most=3)
rates = filled("{0}{1}/{1}{2}{3}", numerals, blanks, st.just("") | numerals, units)


@examples(30, long=5000)
@given(mostly(durations, others))
def test_any_duration_is_finite_or_refused(value):
    with suppress(ValidationError):
        seconds = read_duration(value)
        assert 0 <= seconds < math.inf
        assert format_duration(seconds)


@examples(20, long=2000)
@given(st.lists(st.tuples(st.integers(0, 9999), one(*SECONDS)), min_size=1, max_size=5), blanks)
def test_a_duration_is_the_sum_of_its_parts(parts, blank):
    text = blank.join(f"{count}{blank}{unit}" for count, unit in parts)
    assert read_duration(text) == pytest.approx(sum(n * SECONDS[unit] for n, unit in parts))


@examples(30, long=5000)
@given(mostly(rates, others))
@example("1/" + "9" * 400 + "s")
@example("9" * 400 + "/s")
def test_any_rate_can_be_reckoned_with_or_is_refused(value):
    with suppress(ValidationError):
        rate = read_rate(value)
        assert rate.messages >= 1
        assert 0 < rate.seconds / rate.messages < math.inf
