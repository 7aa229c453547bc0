"""Deliveries, fetched in full and put into words."""

from typing import TYPE_CHECKING

from daemon.cli.output import Json, local_time, say, table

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
    if delivery["release_at"]:
        words += f", until {local_time(delivery['release_at'])}"
    asides = [
        delivery["digest"] and "as part of a digest",
        delivery["step"] and f"escalation step {delivery['step']}",
        delivery["fallback_from"] and f"fallback from {delivery['fallback_from']}",
    ]
    return "; ".join(filter(None, [words, *asides]))


def print_escalation(steps: list[Json]) -> None:
    if steps:
        say()
        table(["STEP", "TIME", "TO", "CHANNELS", "STATE", "GOES IF"], map(_step_row, steps))


def _step_row(step: Json) -> list[object]:
    return [
        step["step"],
        local_time(step["due_at"]),
        ", ".join(step["to"]) or "own addresses",
        ", ".join(step["channels"] or ["all"]),
        step["state"],
        "they have not read it" if step["if_unread"] else "nobody has acknowledged it",
    ]
