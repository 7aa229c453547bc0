"""Reads a duration, such as "30s", in a setting or an option."""

import re

UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST_DURATION = 64
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d|w)\s*"


def parse_duration(value: object) -> float:
    text = str(value).strip().lower()
    if text == "0":
        return 0.0
    if len(text) > _LONGEST_DURATION or not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        shown = repr(value)[:_LONGEST_DURATION]
        raise ValueError(f'{shown} is not a duration; write it like "200ms", "30s" or "90d"')
    return sum(
        float(count) * UNIT_SECONDS[unit] for count, unit in re.findall(_DURATION_PART, text)
    )
