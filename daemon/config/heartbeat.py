"""The settings of a heartbeat, and when they expect its next run."""

from datetime import UTC, datetime
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, model_validator

from daemon.config.names import Name, Names, TimeZone
from daemon.config.values import PositiveDuration, PrioritySetting, Table, format_duration
from daemon.model.event import DEFAULT_TENANT, Priority

# The job's clock may be a little ahead of ours.
_EARLY_SECONDS = 5


def _cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it never comes"
        raise ValueError(f'is not a schedule such as "30 2 * * *": {cause}') from None
    return expression


class HeartbeatSettings(Table):
    every: PositiveDuration | None = None
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    timezone: TimeZone | None = None
    grace: PositiveDuration = 3600.0
    to: Names | None = None
    channels: Names | None = None
    priority: PrioritySetting = Priority.HIGH
    tenant: Name = DEFAULT_TENANT

    @property
    def in_words(self) -> str:
        return f"every {format_duration(self.every)}" if self.every else f'at "{self.cron}"'

    def next_run(self, after: float, default_zone: str) -> float:
        if self.cron is None:
            return after + (self.every or 0)
        start = datetime.fromtimestamp(
            after + _EARLY_SECONDS, ZoneInfo(self.timezone or default_zone)
        )
        return next(CronSim(self.cron, start)).timestamp()

    @model_validator(mode="after")
    def _has_one_schedule(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError('needs either every = "1d" or cron = "30 2 * * *"')
        return self
