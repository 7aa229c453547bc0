"""Builds every link in a message or an inbox row."""

import re
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from daemon.config.settings import HostPort, ServerSettings

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_UNSAFE_SCHEMES = {"javascript", "vbscript", "data", "blob", "file"}
_NEEDS_ESCAPING = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029<>\"\\]")


class LinkForm(Enum):
    RELATIVE = auto()
    """For the application's own pages."""
    ABSOLUTE = auto()
    """For mail, chat and push."""
    APP = auto()
    """For the tenant's mobile app; absolute if it has none."""


class Site(NamedTuple):
    """A tenant's settings, with the server's as their defaults."""

    name: str
    base_url: str | None
    """`None` if there is no address that other people could open."""
    app_scheme: str | None
    logo: str | None = None
    color: str | None = None

    def with_relative_links(self) -> "Site":
        """Return it for a browser, which can resolve a path itself if there is no base."""
        return self._replace(base_url=self.base_url or "")


def external_url(server: ServerSettings, local_url: str) -> str | None:
    """Return the daemon's address for other people's devices, if it has one."""
    listening = HostPort(urlsplit(local_url).hostname or "", 0)
    is_usable = not (listening.is_loopback or listening.is_wildcard)
    return server.public_url or (local_url if is_usable else None)


def is_safe_link(target: str) -> bool:
    # A browser ignores blanks and control characters when it reads a scheme.
    scheme = _SCHEME.match(_NEEDS_ESCAPING.sub("", target))
    return not scheme or scheme[1].lower() not in _UNSAFE_SCHEMES


def build_link(target: str | None, site: Site, form: LinkForm) -> str | None:
    """Return the link to a whole URL or a path in the tenant's application.

    Returns `None` if the target is unsafe, or is a path that needs a base and has none.
    """
    if not target or not is_safe_link(target):
        return None
    target = _NEEDS_ESCAPING.sub(lambda found: quote(found[0]), target.strip())
    if _SCHEME.match(target):
        return target
    path = target.lstrip("/")
    if form is LinkForm.RELATIVE:
        return f"/{path}"
    if form is LinkForm.APP and site.app_scheme:
        return f"{site.app_scheme}://{path}"
    return None if site.base_url is None else f"{site.base_url}/{path}"


class Link(NamedTuple):
    url: str | None = None
    path: str | None = None
    """In place of `url` where there is no base to complete it. It is shown as text."""


def link_or_path(target: str | None, site: Site) -> Link:
    """Return the absolute link, else the path. Neither, if the target is missing or unsafe."""
    url = build_link(target, site, LinkForm.ABSOLUTE)
    return Link(url) if url else Link(path=build_link(target, site, LinkForm.RELATIVE))
