"""The settings of an Apprise channel."""

import re
import warnings
from collections import Counter
from typing import Annotated, Any, Self

import apprise
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from daemon.channels import ChannelSettings, Secret
from daemon.channels.apprise.proxy import can_use_proxy


def service_at(url: str) -> apprise.NotifyBase:
    """Return Apprise's service for `url`. Raises `ValueError`, which does not quote it."""
    if re.search(r"\n|[\s,]\w+://", url):
        raise ValueError("holds several URLs; give each as an item of its own")
    # The first call imports all its services, and with them deprecated modules.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        service = apprise.Apprise.instantiate(url)
    if service is None:
        raise ValueError("Apprise does not accept this URL; see its page for the service")
    if service.overflow_mode == apprise.OverflowMode.TRUNCATE:
        service.overflow_mode = apprise.OverflowMode.UPSTREAM  # the channel cuts, with a mark
    return service


def _accepted(url: SecretStr) -> SecretStr:
    service_at(url.get_secret_value())
    return url


def _numbered(urls: Any) -> Any:
    """Turn one URL or a list into a table, keyed by position."""
    if isinstance(urls, dict) and urls.keys() not in ({"file"}, {"env"}):
        return urls
    items = urls if isinstance(urls, list | tuple) else [urls]
    return {str(position): url for position, url in enumerate(items)}


def _labelled(urls: dict[str, SecretStr]) -> dict[str, SecretStr]:
    """Replace positions with schemes: slack, slack-2. A hash would change with the token."""
    labelled, seen = {}, Counter[str](name for name in urls if not name.isdigit())
    for name, url in urls.items():
        if name.isdigit():
            scheme = url.get_secret_value().partition(":")[0].strip().lower()
            seen[scheme] += 1
            name = scheme if seen[scheme] == 1 else f"{scheme}-{seen[scheme]}"
        labelled[name] = url
    return labelled


class AppriseSettings(ChannelSettings):
    urls: Annotated[
        dict[str, Annotated[Secret, AfterValidator(_accepted)]],
        Field(min_length=1),
        BeforeValidator(_numbered),
        AfterValidator(_labelled),
    ]
    """By label, which is the address that history shows."""
    ordered: bool = True  # one send at a time for a URL, so a slow one cannot take every thread

    @model_validator(mode="after")
    def _all_can_use_the_proxy(self) -> Self:
        for label, url in self.urls.items() if self.proxy else ():
            if not can_use_proxy(service_at(url.get_secret_value())):
                raise ValueError(f"{label} in `urls` does not speak HTTP, and would bypass `proxy`")
        return self
