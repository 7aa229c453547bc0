"""Records each operator's action that has succeeded, before its reply leaves."""

from dataclasses import dataclass
from typing import Annotated

import structlog
from fastapi import Depends, Request
from starlette.types import Message, Scope, Send

from daemon.api.authentication import CONTROL
from daemon.api.authorization import GRANTS, Grant
from daemon.api.services import Services
from daemon.model.access import Permission
from daemon.model.errors import Unavailable
from daemon.model.text import cut_middle
from daemon.store import Transaction
from daemon.store.audit_log import AuditEntry

log = structlog.get_logger()

_NOTE = "tidings.audit"
_LONGEST_TEXT = 500

STEERING = {
    "cancel_events": "event.cancel",
    "acknowledge_event": "event.acknowledge",
    "replay": "dead_letters.replay",
    "purge": "dead_letters.discard",
    "acknowledge_alert": "alert.acknowledge",
    "resolve_alert": "alert.resolve",
    "ping_heartbeat": "heartbeat.ping",
    "create_mute": "mute.create",
    "end_mute": "mute.end",
}
"""By the name of the route: what is recorded for each key that may steer others' events."""
OF_THE_DAEMON = {
    "try_channel": "channel.test",
    "pause": "channel.pause",
    "resume": "channel.resume",
    "reset": "channel.reset",
    "move": "channel.move",
    "reload": "config.reload",
    "download_backup": "backup.download",
    "save_tenant": "tenant.save",
    "open_console": "console.make_link",
    "revoke_console": "console.sign_out_all",
}
OF_PEOPLE = {
    "save_recipient": "recipient.save",
    "patch_recipient": "recipient.save",
    "delete_recipient": "recipient.erase",
    "save_preferences": "recipient.save_preferences",
    "open_session": "recipient.make_link",
    "revoke_sessions": "recipient.sign_out",
    "subscribe": "device.add",
    "unsubscribe": "device.remove",
    **dict.fromkeys(["read_one", "read_all", "unread_one"], "inbox.mark"),
    **dict.fromkeys(["archive_one", "archive_many"], "inbox.archive"),
    **dict.fromkeys(["unarchive_one", "unarchive_many"], "inbox.unarchive"),
    "save_recipients": "people.save",
    "import_csv": "people.import",
    "save_group": "group.save",
    "change_group": "group.save",
    "delete_group": "group.delete",
    "add_member": "group.add_member",
    "delete_member": "group.remove_member",
    "unblock_address": "address.unblock",
    "save_subject": "subject.save",
    "forget_subject": "subject.delete",
}
"""These are recorded for admins only: for an application they are routine."""
_PERSONAL_PARAMETERS = ("recipient_id", "member", "subject_id", "address")


@dataclass
class AuditNote:
    """What a route adds to its record. It outlasts people, so it must name none."""

    target: str | None = None
    detail: str = ""
    is_dry_run: bool = False


async def _note(request: Request) -> AuditNote:
    note: AuditNote = request.scope[_NOTE]
    return note


WithAuditNote = Annotated[AuditNote, Depends(_note)]


def with_audit(scope: Scope, services: Services, send: Send) -> Send:
    # Set here and filled in later, since a route with a body gets a copy of the scope.
    scope[GRANTS], scope[_NOTE] = [], AuditNote()

    async def record_and_send(message: Message) -> None:
        is_success = message["type"] == "http.response.start" and message["status"] < 400
        if is_success and (entry := _entry(scope, services.clock.now())):
            await _record(services, entry)
        await send(message)

    return record_and_send


def _entry(scope: Scope, now: float) -> AuditEntry | None:
    grant: Grant | None = next(iter(scope[GRANTS]), None)
    name, note = getattr(scope.get("route"), "name", ""), scope[_NOTE]
    if grant is None or note.is_dry_run or not grant.may(Permission.STEER_EVENTS):
        return None
    actions = STEERING | (OF_THE_DAEMON | OF_PEOPLE if grant.may(Permission.ADMINISTER) else {})
    if name not in actions:
        return None
    given = scope["path_params"]
    target = note.target or "/".join(v for k, v in given.items() if k not in _PERSONAL_PARAMETERS)
    is_of_all = name in OF_THE_DAEMON or (name in STEERING and grant.sees_all_tenants)
    has_token = "authorization" in Request(scope).headers
    return AuditEntry(
        id=0,
        created_at=now,
        tenant=None if is_of_all else grant.tenant,
        actor=grant.key.name,
        via="command" if scope.get(CONTROL) else "api" if has_token else "console",
        action=actions[name],
        target=cut_middle(target, _LONGEST_TEXT) or None,
        recipient=given.get("recipient_id") or given.get("member"),
        detail=cut_middle(note.detail, _LONGEST_TEXT),
    )


async def _record(services: Services, entry: AuditEntry) -> None:
    def work(tx: Transaction) -> None:
        # The action itself may have erased them.
        known = tx.recipients.existing(entry.tenant or "", [entry.recipient or ""])
        tx.audit_log.add(entry._replace(id=tx.new_id(), recipient=next(iter(known), None)))

    try:
        await services.store.write(work)
    except Unavailable:
        log.warning("an action could not be recorded", action=entry.action, by=entry.actor)
