"""The style sheet and the icon for a tenant's colour.

Their addresses hold the colour and no tenant, so no cache can show an old or another tenant's look.
"""

import re
from importlib.resources import files

from fastapi import APIRouter, Response

from daemon.api.lazy_route import LazyRoute
from daemon.catalog.palette import DEFAULT_PALETTE, SchemeColors, palette_of
from daemon.model.errors import NotFound
from daemon.web.assets import ASSET_HEADERS

router = APIRouter(route_class=LazyRoute)

_ICON = (files("daemon.web") / "static/icons/icon.svg").read_text("utf-8")
_ICON_FILLS = re.compile(f'(?<=fill=")({DEFAULT_PALETTE.light.button}|#fff)(?=")')
# A brighter button could leave its label unreadable.
_HOVER = ".primary:hover { filter: none; box-shadow: 0 0 0 1px var(--button-border); }"


@router.get("/app/colors/{digits}.css")
async def send_color_sheet(digits: str) -> Response:
    light, dark = map(_variables, palette_of(_color(digits)))
    sheet = f"{light}\n@media (prefers-color-scheme: dark) {{ {dark} }}\n{_HOVER}\n"
    return Response(sheet, headers=ASSET_HEADERS, media_type="text/css")


@router.get("/app/colors/{digits}.svg")
async def send_color_icon(digits: str) -> Response:
    colors = palette_of(_color(digits)).light
    icon = _ICON_FILLS.sub(
        lambda fill: colors.button_text if fill[0] == "#fff" else colors.button, _ICON
    )
    return Response(icon, headers=ASSET_HEADERS, media_type="image/svg+xml")


def _color(digits: str) -> str:
    if not re.fullmatch("[0-9a-f]{6}", digits):
        raise NotFound("there is no such colour")
    return f"#{digits}"


def _variables(colors: SchemeColors) -> str:
    lines = (f"--{name.replace('_', '-')}: {value};" for name, value in colors._asdict().items())
    return f":root {{ {' '.join(lines)} }}"
