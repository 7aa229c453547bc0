"""Deliveries, fetched in full and put into words."""

from typing import TYPE_CHECKING

from daemon.cli.output import Json

if TYPE_CHECKING:
    from daemon.cli.client import Client


def event_in_full(daemon: "Client", event_id: str) -> Json:
    """With all its deliveries, however many pages they take."""
    event = daemon.get("/v1/events/{}", event_id)
    while cursor := event["deliveries_next_cursor"]:
        page = daemon.get("/v1/events/{}/deliveries", event_id, after=cursor, limit=10_000)
        event["deliveries"] += page["items"]
        event["deliveries_next_cursor"] = page["next_cursor"]
    return event


def whom(delivery: Json) -> str:
    recipient, address = delivery["recipient"], delivery["address"]
    if recipient and address and address != recipient:
        return f"{recipient} ({address})"
    return str(recipient or address or "its own addresses")


def why(delivery: Json) -> str:
    """The reason for its status, with the provider's last answer if that was a refusal."""
    attempts = delivery["attempts"]
    last = attempts[-1] if attempts and delivery["status"] != "sent" else {}
    details = dict.fromkeys([delivery["explanation"], delivery["detail"], last.get("detail")])
    words = ": ".join(filter(None, details))
    if (hint := last.get("hint")) and hint not in words:
        words += f" ({hint})"
    if len(attempts) > 1:
        words += f"; {len(attempts)} attempts"
    return words + ("; as part of a digest" if delivery["digest"] else "")
