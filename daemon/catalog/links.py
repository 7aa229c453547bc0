"""The one place where a link is built."""

import re
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import quote

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_RUNS_CODE = {"javascript", "vbscript", "data", "blob", "file"}
_UNFIT = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029<>\"\\]")


class LinkForm(Enum):
    RELATIVE = auto()
    """For the application's own pages."""
    ABSOLUTE = auto()
    """For mail, chat and push."""
    APP = auto()
    """For the tenant's mobile app; absolute if it has none."""


class Site(NamedTuple):
    """A tenant's settings, with the server's in the gaps."""

    name: str
    base_url: str
    app_scheme: str | None


def is_safe_link(target: str) -> bool:
    # A browser ignores blanks and control characters when it reads a scheme.
    scheme = _SCHEME.match(_UNFIT.sub("", target))
    return not scheme or scheme[1].lower() not in _RUNS_CODE


def build_link(target: str | None, site: Site, form: LinkForm) -> str | None:
    """`target` is a whole URL, which stays as it is, or a path in the tenant's application."""
    if not target or not is_safe_link(target):
        return None
    target = _UNFIT.sub(lambda unfit: quote(unfit[0]), target.strip())
    if _SCHEME.match(target):
        return target
    path = target.lstrip("/")
    if form is LinkForm.RELATIVE:
        return f"/{path}"
    if form is LinkForm.APP and site.app_scheme:
        return f"{site.app_scheme}://{path}"
    return f"{site.base_url}/{path}"
