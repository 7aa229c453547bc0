"""The colours that are derived from a tenant's."""

import random
import re
from importlib.resources import files

import pytest

from daemon.catalog.palette import palette_of

CARDS = {"light": "#ffffff", "dark": "#1c2322"}
PAGES = {"light": ["#f4f6f5", "#f1f3f2"], "dark": ["#121716"]}
TINTS = (0.08, 0.09, 0.13, 0.14)


def rgb(color):
    return [int(color[start : start + 2], 16) for start in (1, 3, 5)]


def contrast(*colors):
    def luminance(values):
        linear = [v / 3294.6 if v <= 10.31 else ((v / 255 + 0.055) / 1.055) ** 2.4 for v in values]
        return sum(w * v for w, v in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    values = [luminance(rgb(each) if isinstance(each, str) else each) + 0.05 for each in colors]
    return max(values) / min(values)


def tint(color, card, share):
    return [a * share + b * (1 - share) for a, b in zip(rgb(color), rgb(card), strict=True)]


def sample():
    chance = random.Random(1)
    greys = ["#" + f"{value:02x}" * 3 for value in range(256)]
    corners = [f"#{r}{g}{b}" for r in ("00", "ff") for g in ("00", "ff") for b in ("00", "ff")]
    return [*greys, *corners, *(f"#{chance.getrandbits(24):06x}" for _ in range(600))]


@pytest.mark.parametrize("scheme", CARDS)
def test_any_colour_is_made_readable_and_is_kept_where_it_already_is(scheme):
    card = CARDS[scheme]
    for color in sample():
        colors = getattr(palette_of(color), scheme)
        assert colors.button == color
        assert contrast(colors.button_text, color) >= 4.5, color
        assert contrast(colors.button_border, card) >= 3, color
        if contrast(color, card) >= 4.5:
            assert colors.link == color
        else:
            assert 4.5 <= contrast(colors.link, card) < 4.7, color
        behind = [card, *PAGES[scheme], *(tint(colors.accent, card, share) for share in TINTS)]
        assert min(contrast(colors.accent, each) for each in behind) >= 4.5, color


def test_the_pages_have_the_backgrounds_that_the_palette_is_made_for():
    sheet = (files("daemon.web") / "static/base.css").read_text()
    assert re.findall(r"--surface: (#\w+)", sheet) == ["#fff", CARDS["dark"]]
    assert re.findall(r"--page: (#\w+)", sheet) == [PAGES["light"][0], PAGES["dark"][0]]
