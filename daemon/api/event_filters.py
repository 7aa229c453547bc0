"""The filter by which events are listed and cancelled."""

from pydantic import AwareDatetime, BaseModel, Field

from daemon.api.authorization import Grant
from daemon.model.delivery import Status
from daemon.model.errors import Forbidden
from daemon.people.search import addressee
from daemon.store import Transaction
from daemon.store.history import Addressee, EventFilter

_LONGEST = 1000


class EventQuery(BaseModel):
    """Events accepted from `since` on and before `until`. The last three want such a delivery."""

    type: str | None = Field(None, max_length=_LONGEST)
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    q: str | None = Field(None, max_length=_LONGEST)
    """Words of its text, its id, or a person's id, name or address."""
    recipient: str | None = Field(None, max_length=_LONGEST)
    channel: str | None = Field(None, max_length=_LONGEST)
    status: Status | None = None

    @property
    def is_empty(self) -> bool:
        return not any(getattr(self, name) for name in EventQuery.model_fields)

    def within(self, tx: Transaction, grant: Grant) -> EventFilter:
        """Return the filter. Finding whom a name stands for may read all people."""
        if self.q and not grant.sees_content:
            raise Forbidden("searching the text of events needs a key with the role app", "q")
        return grant.history._replace(
            type=self.type,
            text=named_in(tx, grant, self.q),
            recipient=named_in(tx, grant, self.recipient),
            channel=self.channel,
            status=self.status,
            since=self.since.timestamp() if self.since else None,
            until=self.until.timestamp() if self.until else None,
        )


def named_in(tx: Transaction, grant: Grant, text: str | None) -> Addressee | None:
    """Return whom a text names. A key that sees no addresses can name people only by their ids."""
    if not (text := (text or "").strip()):
        return None
    return addressee(tx, grant.history.tenant, text) if grant.sees_content else Addressee(text)
