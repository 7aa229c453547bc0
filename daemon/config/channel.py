"""The settings that every channel has."""

from pydantic import Field

from daemon.config.proxy import ProxyUrl
from daemon.config.values import (
    Language,
    PositiveDuration,
    PrioritySetting,
    Rate,
    Strings,
    Table,
)
from daemon.model.event import Priority

DEFAULT_LIFETIME = 5 * 86400.0


class RetrySettings(Table):
    first: PositiveDuration = 5.0
    max: PositiveDuration = 600.0
    attempts: int | None = Field(None, ge=1)
    expire_after: PositiveDuration = DEFAULT_LIFETIME


class BreakerSettings(Table):
    threshold: int = Field(5, ge=1)
    cooldown: PositiveDuration = 15.0
    max_cooldown: PositiveDuration = 300.0


class ChannelSettings(Table):
    """A channel's own model extends this one, and may restate a field to change its default."""

    type: str = ""
    name: str = ""
    enabled: bool = True
    to: Strings = ()
    min_priority: PrioritySetting = Priority.LOW
    language: Language | None = None
    queue_limit: int = Field(100_000, ge=0)
    concurrency: int = Field(4, ge=1, le=1000)
    rate: Rate | None = None
    timeout: PositiveDuration = 30.0
    proxy: ProxyUrl | None = None
    ordered: bool = False
    fallback: str | None = None
    fallback_after: PositiveDuration = 120.0
    retry: RetrySettings = RetrySettings()
    breaker: BreakerSettings = BreakerSettings()


class DeviceChannelSettings(ChannelSettings):
    """For a channel to browsers' push subscriptions, whose queue has two stages."""

    service_queue_limit: int = Field(100_000, ge=1)
    concurrency: int = Field(32, ge=1, le=1000)
