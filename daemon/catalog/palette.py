"""Derives readable colours (WCAG AA) for mail and pages from a tenant's one colour."""

from bisect import bisect_left
from collections.abc import Callable
from colorsys import hls_to_rgb, rgb_to_hls
from functools import lru_cache
from typing import NamedTuple

_WHITE, _BLACK = "#ffffff", "#000000"
_TEXT_CONTRAST = 4.5
_OUTLINE_CONTRAST = 3
# The style sheets put the accent on backgrounds that hold up to this share of it.
_STRONGEST_TINT = 0.15
_STEPS = 256


class SchemeColors(NamedTuple):
    """Each is the tenant's colour, or the nearest shade that is readable in its place."""

    button: str
    button_text: str
    """Black or white."""
    button_border: str
    link: str
    """For text on a card."""
    accent: str
    """For text on a card, on the page around it, or on a tint of itself."""


class Palette(NamedTuple):
    light: SchemeColors
    dark: SchemeColors


DEFAULT_PALETTE = Palette(
    SchemeColors("#0f6b66", _WHITE, "#0f6b66", "#0f6b66", "#0f6b66"),
    SchemeColors("#7fd1c7", "#10201e", "#7fd1c7", "#7fd1c7", "#7fd1c7"),
)


@lru_cache(maxsize=1024)
def palette_of(color: str) -> Palette:
    """Return the palette for a colour written `#rrggbb`."""
    # The backgrounds are those of mail.html, base.css and widget.css.
    return Palette(
        light=_scheme(color, card=_WHITE, page="#f1f3f2", last_lightness=0),
        dark=_scheme(color, card="#1c2322", page="#121716", last_lightness=1),
    )


def _scheme(color: str, card: str, page: str, last_lightness: float) -> SchemeColors:
    hue, lightness, saturation = rgb_to_hls(*(each / 255 for each in bytes.fromhex(color[1:])))

    # Only the lightness changes. Mixing in white would turn a dark colour grey.
    def shade(step: int) -> str:
        changed = lightness + (last_lightness - lightness) * step / _STEPS
        return "#" + bytes(round(each * 255) for each in hls_to_rgb(hue, changed, saturation)).hex()

    def nearest(is_readable: Callable[[str], bool]) -> str:
        return shade(bisect_left(range(_STEPS), True, key=lambda step: is_readable(shade(step))))

    def is_readable_anywhere(text: str) -> bool:
        backgrounds = (card, page, _mix(card, text, _STRONGEST_TINT))
        return all(_contrast(text, each) >= _TEXT_CONTRAST for each in backgrounds)

    return SchemeColors(
        button=color,
        # One of the two reaches 4.58 on any colour.
        button_text=_WHITE if _contrast(color, _WHITE) >= _TEXT_CONTRAST else _BLACK,
        button_border=nearest(lambda each: _contrast(each, card) >= _OUTLINE_CONTRAST),
        link=nearest(lambda each: _contrast(each, card) >= _TEXT_CONTRAST),
        accent=nearest(is_readable_anywhere),
    )


def _mix(color: str, other: str, share_of_other: float) -> str:
    pairs = zip(bytes.fromhex(color[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share_of_other) for a, b in pairs).hex()


def _contrast(one: str, other: str) -> float:
    darker, lighter = sorted((_luminance(one), _luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(color: str) -> float:
    red, green, blue = (_linear(each / 255) for each in bytes.fromhex(color[1:]))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _linear(value: float) -> float:
    return value / 12.92 if value <= 0.04045 else float(((value + 0.055) / 1.055) ** 2.4)
