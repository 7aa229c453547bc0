"""A daemon with one of everything, and for each operation a request that succeeds on it."""

from pathlib import Path

from daemon.channels import Outcome
from tests.bounces.support import report
from tests.support.openapi import operations_in
from tests.support.scripted import Scripted, ScriptedPush, scripted, scripted_bot, scripted_mail
from tests.support.site import ADMIN_TOKEN, bearer, eventually


class Refusing(Scripted):
    async def send(self, message, address):
        return Outcome.rejected("the provider refuses it")


class PushWithKey(ScriptedPush):
    async def subscription_key(self):
        return "a-public-key"


ROLES = ("app", "publish", "metrics")
TOKENS = {"admin": ADMIN_TOKEN} | {role: f"token-of-{role}" for role in ROLES}
CONFIG = {
    "server": {"types_dir": str(Path(__file__).parents[2] / "examples/types/board")},
    "keys": {role: {"token": TOKENS[role], "role": role} for role in ROLES},
    # Scripted, so that no address that is made up can be contacted.
    "channels": {
        "chat": scripted(to="ops", fallback="inbox"),
        "bot": scripted_bot(),
        "push": {"type": f"{__name__}:PushWithKey"},
        "mailing": scripted_mail(to="gone@example.org"),
        "refusing": {"type": f"{__name__}:Refusing", "to": "ops"},
    },
    "recipients": {"ana": {"addresses": {"chat": "ana"}, "groups": "members"}},
    "routes": [{"to": "ana", "throttle": "50/1s", "escalate": [{"after": "1s"}]}],
    "heartbeats": {"backup": {"every": "1h", "to": "ana"}},
}

_EVENT = {"title": "Hello", "to": ["ana", "nobody"]}
_DEVICE = {"endpoint": "service/1", "keys": {}}
PATHS = {
    "resolve_alert": {"key_or_id": "load"},
    "ping_heartbeat": {"name": "backup"},
    "save_recipient": {"recipient_id": "ben"},
    "patch_recipient": {"recipient_id": "ben"},
    "delete_recipient": {"recipient_id": "carl"},
    "revoke_sessions": {"recipient_id": "ben"},
    "forget_subject": {"subject_id": "2"},
    "connect_channel": {"channel_id": "bot"},
    "disconnect_channel": {"channel_id": "bot"},
}
"""By operation: the parameters for which the first value that `seed` returns will not do."""
BODIES = {
    "publish_event": _EVENT,
    "publish_batch": [_EVENT],
    "explain_event": _EVENT,
    "cancel_events": {"filter": {"type": "promo"}},
    "give_answer": {"answer": "yes"},
    "replay_dead_letters": {"all": True},
    "purge_dead_letters": {"channel": "chat"},
    "create_mute": {"types": ["promo"], "duration": "1h"},
    "save_recipients": [{"id": "dora"}],
    "save_preferences": {"promo": False, "task.*": {"chat": "on"}},
    "import_people": "id,name\nemil,Emil\n",
    "report_bounce": "Subject: No report\n\n",
    "save_group": {"members": ["ben"]},
    "add_device": _DEVICE | {"endpoint": "service/2"},
    "move_backlog": {"to": "bot"},
    "review_config": {"declares": [], "texts": {}, "languages": {}, "undeclared": {}},
    **{
        f"{action}_{inbox}_items": {"ids": ["1"]}
        for action in ("archive", "unarchive")
        for inbox in ("inbox", "recipient_inbox")
    },
}
"""By operation: the body, where `{}` will not do."""


async def seed(api):
    """Returns the names that exist, by path parameter. Made-up ones would seldom get past a 404."""
    for name in ("ben", "carl"):
        await api.put(f"/v1/recipients/{name}", {"addresses": {"chat": name}})
    await api.put("/v1/subjects/task/1", {"data": {"title": "A task"}})
    device = await api.post("/v1/recipients/ana/push-subscriptions", _DEVICE)
    mute = await api.post("/v1/mutes", BODIES["create_mute"])
    question = {
        "actions": [{"id": "yes"}, {"label": "Open", "url": "/tasks/1"}],
        "attachments": [{"name": "note.txt", "content": "SGVsbG8="}],
        "subject": {"type": "task", "id": "1"},
        "actor": "ben",
    }
    # Every key may read what the least of them has sent.
    sender = bearer(TOKENS["publish"])
    events = [
        await api.publish("Hello", headers=sender, to=["ana", "ben"], **fields)
        for fields in (question, {"alert": {"key": "disk"}}, {"alert": {"key": "load"}})
    ]
    await api.publish("Refused", channels=["refusing"])
    mailed = await api.publish("Bounces", channels=["mailing"])
    [mail] = await eventually(lambda: api.deliveries(mailed, channel="mailing", status="sent"))
    await api.post("/v1/bounces", content=report(mail["provider_id"], mail["address"]))

    async def rows_once_all_is_delivered():
        rows = (await api.get("/v1/recipients/ana/inbox"))["items"]
        return len(rows) >= len(events) and (await api.get("/v1/dead-letters"))["items"] and rows

    rows = await eventually(rows_once_all_is_delivered)
    # While the question is open, a made-up `wait` would hold a request for minutes.
    session = bearer((await api.post("/v1/recipients/ana/sessions"))["token"])
    await api.post(f"/v1/events/{events[0]}/answer", BODIES["give_answer"], headers=session)
    return {
        "recipient_id": ["ana", "ben"],
        "recipient": ["ana", "ben"],
        "member": ["ben", "group:members"],
        "group": ["team", "members"],
        "tenant_id": ["north", "default"],
        "channel_id": ["chat", "push", "bot"],
        "name": ["task.assigned", "board.document.created", "backup"],
        "subject_type": ["task"],
        "subject_id": ["1"],
        "key_or_id": ["disk", "load"],
        "event_id": events,
        "device_id": [device["id"]],
        "address": [mail["address"]],
        "mute_id": [mute["id"]],
        "row_id": [row["id"] for row in rows],
    }


def add_examples(document, known):
    """Gives each operation an example, which Schemathesis sends before it makes any up."""
    for operation in operations_in(document).values():
        name = operation["operationId"]
        values = {key: known[key][0] for key in known} | PATHS.get(name, {})
        for parameter in operation.get("parameters", ()):
            if parameter["in"] == "path" and parameter["name"] in values:
                parameter["example"] = values[parameter["name"]]
            elif parameter["name"] == "Tidings-Tenant":
                parameter["example"] = "default"
        if body := operation.get("requestBody"):
            next(iter(body["content"].values()))["example"] = BODIES.get(name, {})
