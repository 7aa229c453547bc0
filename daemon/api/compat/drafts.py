"""Holds an event as a protocol has read it, fits it to the limits, and publishes it.

A sender of these protocols is seldom watched, so what does not fit is cut and noted in history,
where our own API would refuse it. A draft has no audience: only the config gives it one.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from urllib.parse import quote

from daemon.api.authentication import CONTROL_KEY
from daemon.api.authorization import Grant
from daemon.api.services import Services
from daemon.catalog.links import is_safe_link
from daemon.catalog.types import Catalog
from daemon.config.names import LONGEST_NAME
from daemon.config.redaction import redact
from daemon.model.access import Key, Role
from daemon.model.alert import AlertBatch
from daemon.model.computing import compute
from daemon.model.errors import Invalid
from daemon.model.event import DEFAULT_TENANT, Event, Priority, Subject
from daemon.model.file import File
from daemon.model.question import LONGEST_LABEL
from daemon.model.text import CUT_MARK, cut_middle, without_controls
from daemon.routing.submission import LONGEST_BODY, ActionEntry, Submission, Translated
from daemon.store import Transaction

BODY_CUT_MARK = "\n[…]\n"
_LONGEST_TITLE = 10_000
_LONGEST_LINKS = 64_000
_LONGEST_URL = 8192
_MOST_TAGS = 100
_LONGEST_NOTE = 2000
PLAIN_SUFFIX = ".plain"
_LOCAL_TYPE = "local"
LOCAL_USERS = Key("(spool)", Role.PUBLISH, DEFAULT_TENANT, "spool")
"""Whoever leaves mail in the spool without a token."""


@dataclass
class Draft:
    type: str
    title: str = ""
    body: str = ""
    is_markdown: bool = False
    priority: Priority | None = None
    url: str = ""
    tags: list[str] = field(default_factory=list)
    shows_tags: bool = False
    payload: dict[str, Any] = field(default_factory=dict)
    send_at: datetime | None = None
    subject: Subject | None = None
    sequence: str | None = None
    """It updates the latest event with this name."""
    alerts: AlertBatch | None = None
    gather: float | None = None
    age: float = 0.0
    links: list[str] = field(default_factory=list)
    """Paragraphs that follow the body."""
    files: tuple[File, ...] = ()
    actions: list[ActionEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        """Roughly the work of fitting it, as bytes to go through."""
        return len(self.title) + len(self.body) + 10 * len(self.tags) + 10 * len(self.links)

    def leave_out(self, what: str) -> None:
        self.notes.append(f"Left out: {what}.")

    def add_button(self, label: str, url: str) -> None:
        """Add a link as a button. The first is also the event's link, if it has none."""
        words = without_controls(label[:_LONGEST_TITLE])
        words = " ".join("".join(c if c.isprintable() else " " for c in words).split())
        if len(url) > _LONGEST_URL or not is_safe_link(url):
            self.list_link(label, url)
            return
        self.url = self.url or url
        self.actions.append(ActionEntry(label=cut_middle(words or "Open", LONGEST_LABEL), url=url))

    def offer_link(self, label: str, url: str) -> None:
        """Make `url` the event's link or, if it has one, list it under the text."""
        if not self.url:
            self.url = url
        elif url != self.url:
            self.list_link(label, url)

    def list_link(self, label: str, url: str) -> None:
        if len(url) > _LONGEST_LINKS:
            self.leave_out("a link that is too long")
        elif not is_safe_link(url):
            self.leave_out("a link that is code or data")
        elif url and self.is_markdown:
            words = re.sub(
                r"([^\w\s])", r"\\\1", " ".join(cut_middle(label, _LONGEST_TITLE).split())
            )
            target = quote(url, safe="%/:?#[]@!$&'*+,;=")
            self.links.append(f"[{words}]({target})")
        elif url:
            self.links.append(f"{label}: {url}")


def type_for(grant: Grant) -> str:
    """Return the event type for a protocol that has no topic: the key's name."""
    return _LOCAL_TYPE if grant.key in (CONTROL_KEY, LOCAL_USERS) else grant.key.name


async def publish(
    services: Services, grant: Grant, *drafts: Draft, once: str | None = None
) -> list[int]:
    """Publish all the drafts or none, with their notes, and return the events' ids.

    With `once`, a name for this very content, a repeat returns the ids of the first time.
    """
    catalog = services.current.setup.catalog
    fitted = [await compute(_fitted, draft, catalog, size=draft.size) for draft in drafts]

    def add_notes(tx: Transaction, events: Sequence[Event]) -> None:
        for (_, note), event in zip(fitted, events, strict=True):
            if note and not event.sensitive:
                tx.events.note(event.id, note)

    submissions = [submission for submission, _ in fitted]
    receipt = await services.publisher.publish(grant.origin, submissions, then=add_notes, once=once)
    return [*receipt.ids, *receipt.further]


def _fitted(draft: Draft, catalog: Catalog) -> tuple[Submission, str]:
    """Return the draft's submission and its note for history, leaving the draft as it is."""
    draft = replace(draft, notes=list(draft.notes))
    submission = _submission(draft, catalog)
    return submission, cut_middle(redact(" ".join(dict.fromkeys(draft.notes))), _LONGEST_NOTE)


def _submission(draft: Draft, catalog: Catalog) -> Submission:
    if not (draft.title.strip() or draft.body.strip() or draft.links or draft.files):
        raise Invalid("the message has no text")
    if len(draft.url) > _LONGEST_URL or not is_safe_link(draft.url):
        draft.leave_out("a link that is code or data, or too long")
        draft.url = ""
    tags = list(dict.fromkeys(filter(None, map(str.strip, draft.tags))))
    fit = [tag for tag in tags if len(tag) <= LONGEST_NAME and tag.isprintable()][:_MOST_TAGS]
    if len(fit) < len(tags):
        draft.leave_out(f"{len(tags) - len(fit)} of its tags")
    # Cut apart, so that many links cannot push out the end of the body.
    links = _cut(draft, "links", "\n\n".join(draft.links), _LONGEST_LINKS)
    room = LONGEST_BODY - (len(links) + 2 if links else 0)
    body = _cut(draft, "text", draft.body, room)
    return Translated(
        type=_usable_type(draft, catalog),
        title=_cut(draft, "title", draft.title, _LONGEST_TITLE, CUT_MARK),
        body="\n\n".join(filter(None, [body, links])),
        format="markdown" if draft.is_markdown else "text",
        priority=draft.priority,
        url=draft.url,
        tags=tuple(fit),
        shows_tags=draft.shows_tags,
        payload=draft.payload,
        subject=draft.subject and draft.subject._asdict(),
        send_at=draft.send_at,
        sequence=draft.sequence,
        batch=draft.alerts,
        gather=draft.gather,
        age=draft.age,
        files=draft.files,
        actions=tuple(draft.actions) or None,
    )


def _cut(draft: Draft, what: str, text: str, longest: int, mark: str = BODY_CUT_MARK) -> str:
    if len(text) > longest:
        draft.leave_out(f"the middle of its {what}, to fit {longest:,} characters")
    return cut_middle(text, longest, mark=mark)


def _usable_type(draft: Draft, catalog: Catalog) -> str:
    """Return the draft's type, or `TYPE.plain` if that needs a payload that it cannot have."""
    # Under another name, a sensitive one would be shown and kept.
    if not (declared := catalog.types.get(draft.type)) or declared.definition.sensitive:
        return draft.type
    try:
        declared.versions[declared.definition.version].check_payload(draft.payload)
    except Invalid as invalid:
        plain = draft.type + PLAIN_SUFFIX
        draft.notes.append(f"Its type is {plain}, since {draft.type} needs {invalid.field}.")
        return plain
    return draft.type
