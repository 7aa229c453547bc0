"""Translates an ntfy message to a draft, and to the reply that echoes it."""

import re
from datetime import datetime
from typing import Any

from daemon.api.compat.drafts import Draft
from daemon.api.compat.ntfy.actions import Action, parse_actions
from daemon.api.compat.ntfy.delay import due_time
from daemon.api.compat.ntfy.errors import BadRequest, Code
from daemon.api.compat.ntfy.parameters import Parameters
from daemon.model.event import Priority, Subject
from daemon.model.file import File

_NAME = re.compile(r"[-_A-Za-z0-9]{1,64}")
_NAME_RULE = 'must be 1 to 64 letters, digits, "-" and "_"'
_LEVELS = {"min": 1, "low": 2, "default": 3, "high": 4, "max": 5, "urgent": 5}
_LEVELS |= {str(level): level for level in range(1, 6)}
_PRIORITIES = (None, Priority.LOW, Priority.LOW, Priority.NORMAL, Priority.HIGH, Priority.CRITICAL)
_WEB = ("http://", "https://")


def check_topic(topic: str) -> str:
    if not _NAME.fullmatch(topic):
        raise BadRequest(Code.TOPIC, _NAME_RULE, "topic")
    return topic


def subject_of(topic: str, sequence_id: str) -> Subject:
    if not _NAME.fullmatch(sequence_id):
        raise BadRequest(Code.SEQUENCE_ID, _NAME_RULE, "sequence_id")
    return Subject("ntfy", f"{check_topic(topic)}:{sequence_id}")


def translate(
    given: Parameters, files: tuple[File, ...], now: datetime
) -> tuple[Draft, dict[str, Any]]:
    """Return the draft, and the members of the reply that echo the request."""
    level = _level(given.priority)
    draft = Draft(
        check_topic(given.topic),
        title=given.title,
        body=given.message or ("" if given.attach or files else "triggered"),
        is_markdown=given.markdown,
        priority=_PRIORITIES[level],
        url=given.click,
        tags=list(filter(None, map(str.strip, given.tags))),
        shows_tags=True,
        send_at=due_time(given.delay, now) if given.delay else None,
        files=files,
    )
    if given.sequence_id:
        draft.subject = subject_of(given.topic, given.sequence_id)
        draft.sequence = draft.subject.key
    actions = parse_actions(given.actions)
    echo = {
        "message": draft.body or (files and f"You received a file: {files[0].name}"),
        "title": given.title,
        "priority": level,
        "tags": draft.tags,
        "click": given.click,
        "icon": given.icon,
        "actions": [{"id": f"{n:010}", **each.model_dump()} for n, each in enumerate(actions)],
        "content_type": given.markdown and "text/markdown",
        "sequence_id": given.sequence_id,
    }
    _add_links(draft, given, actions)
    for asked, what in ((given.email, "a mail"), (given.call, "a call")):
        if asked:
            draft.leave_out(f"{what} to the sender's choice, since only routes choose addresses")
    return draft, {name: value for name, value in echo.items() if value}


def _level(priority: str) -> int:
    if priority and priority.lower() not in _LEVELS:
        raise BadRequest(
            Code.PRIORITY, "must be 1 to 5, min, low, default, high or max", "priority"
        )
    return _LEVELS.get(priority.lower(), 0)


def _add_links(draft: Draft, given: Parameters, actions: list[Action]) -> None:
    for action in actions:
        if action.action == "view":
            draft.add_button(action.label, action.url)
        else:
            draft.leave_out(f'the {action.action} action "{action.label}"')
    if given.attach:
        if not given.attach.startswith(_WEB):
            raise BadRequest(Code.ATTACHMENT_URL, "must start with http:// or https://", "attach")
        draft.list_link(given.filename or "Attachment", given.attach)
        draft.notes.append("Its attachment is given as a link.")
    if given.icon:
        if not given.icon.startswith(_WEB):
            raise BadRequest(Code.ICON_URL, "must start with http:// or https://", "icon")
        draft.leave_out("its icon")
