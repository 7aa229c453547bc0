"""The settings of an endpoint to which feedback is posted."""

from typing import Annotated

from pydantic import Field

from daemon.config.channel import BreakerSettings, RetrySettings
from daemon.config.names import Name
from daemon.config.proxy import ProxyUrl
from daemon.config.settings import SecretUrl
from daemon.config.signing_key import signing_key
from daemon.config.values import AnyCase, OneOrMany, PositiveDuration, Secret, Table, secret_check
from daemon.model.access import ANY_TENANT
from daemon.model.event import DEFAULT_TENANT
from daemon.model.feedback import Feedback, FeedbackKind

_Kinds = Annotated[tuple[Annotated[FeedbackKind, AnyCase], ...], Field(min_length=1), OneOrMany]


class FeedbackSettings(Table):
    url: SecretUrl
    secret: Annotated[Secret, secret_check(signing_key)]
    tenant: Name = DEFAULT_TENANT
    events: _Kinds = tuple(FeedbackKind)
    concurrency: int = Field(1, ge=1, le=100)
    timeout: Annotated[PositiveDuration, Field(le=60)] = 15.0
    proxy: ProxyUrl | None = None
    retry: RetrySettings = RetrySettings()
    breaker: BreakerSettings = BreakerSettings()

    @property
    def only_tenant(self) -> str | None:
        return None if self.tenant == ANY_TENANT else self.tenant

    def wants(self, entry: Feedback) -> bool:
        return entry.kind in self.events and self.only_tenant in (None, entry.tenant)
