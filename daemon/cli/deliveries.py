"""Fetches an event's deliveries and describes them.

A `publish` key gets no text from the API, so every field that holds text may be absent or null.
"""

from typing import TYPE_CHECKING

from daemon.cli.output import Json, local_time, print_error, say, say_block, table

if TYPE_CHECKING:
    from daemon.cli.client import Client

# The API lists these among the attempts, but they are news of an earlier one.
_REPORTS = ("bounced", "delayed")


def fetch_event(daemon: "Client", event_id: str) -> Json:
    """Return the event with all its deliveries, however many pages they take."""
    event = daemon.get("/v1/events/{}", event_id)
    while cursor := event["deliveries_next_cursor"]:
        page = daemon.get("/v1/events/{}/deliveries", event_id, after=cursor, limit=10_000)
        event["deliveries"] += page["items"]
        event["texts"] += [text for text in page["texts"] if text not in event["texts"]]
        event["deliveries_next_cursor"] = page["next_cursor"]
    return event


def unknown_names(reply: Json) -> list[str]:
    """Return the people and groups that an event was addressed to and that do not exist."""
    return list(reply.get("unknown") or [])


def warn_of_unknown(reply: Json) -> None:
    if names := unknown_names(reply):
        print_error(f"event {reply['id']}: no such recipient or group: {', '.join(names)}")


def describe_recipient(delivery: Json) -> str:
    recipient, address = delivery["recipient"], delivery.get("address")
    if recipient and address and address != recipient:
        return f"{recipient} ({address})"
    return str(recipient or address or "its own addresses")


def describe_status(delivery: Json) -> str:
    """Return the reason for its status, with the provider's last answer if that was a refusal."""
    attempts = delivery["attempts"]
    tries = sum(each["outcome"] not in _REPORTS for each in attempts)
    last = attempts[-1] if attempts and delivery["status"] != "sent" else {}
    details = dict.fromkeys([delivery["explanation"], delivery.get("detail"), last.get("detail")])
    words = ": ".join(filter(None, details))
    if (hint := last.get("hint")) and hint not in words:
        words += f" ({hint})"
    if tries > 1:
        words += f"; {tries} attempts"
    if delivery["release_at"]:
        words += f", until {local_time(delivery['release_at'])}"
    asides = [
        delivery["digest"] and "as part of a digest",
        delivery["step"] and f"escalation step {delivery['step']}",
        delivery["fallback_from"] and f"fallback from {delivery['fallback_from']}",
        delivery["moved_from"] and f"moved from {delivery['moved_from']}",
    ]
    return "; ".join(filter(None, [words, *asides]))


def print_deliveries(event: Json) -> None:
    """Print the deliveries, and then each text that went out, under the number they give it."""
    if not (deliveries := event["deliveries"]):
        return
    languages: dict[str, set[str]] = {}
    for each in (d for d in deliveries if d["text"]):
        languages.setdefault(each["text"], set()).update(filter(None, [each["language"]]))
    numbers = {text_id: number for number, text_id in enumerate(languages, 1)}

    def row(delivery: Json) -> list[object]:
        number = numbers.get(delivery["text"])
        asides = [
            number and len(numbers) > 1 and f"text {number}",
            delivery["provider_id"] and f"id {delivery['provider_id']}",
        ]
        why = "; ".join(map(str, filter(None, [describe_status(delivery), *asides])))
        return [describe_recipient(delivery), delivery["channel"], delivery["status"], why]

    table(["TO", "CHANNEL", "STATUS", "WHY"], map(row, deliveries))
    texts = {text["id"]: text for text in event["texts"]}
    for text_id, number in numbers.items():
        language = ", ".join(sorted(languages[text_id]))
        say()
        label = f"Text {number}" if len(numbers) > 1 else "The text"
        say(f"{label}, as it went out" + (f" ({language}):" if language else ":"), "bold")
        text = texts.get(text_id, {"title": "(It named a person who has been deleted.)"})
        say_block("\n\n".join(filter(None, map(text.get, ("title", "body", "link")))))


def print_escalation(steps: list[Json]) -> None:
    if steps:
        say()
        table(["STEP", "TIME", "TO", "CHANNELS", "STATE", "GOES IF"], map(_step_row, steps))


def _step_row(step: Json) -> list[object]:
    return [
        step["step"],
        local_time(step["due_at"]),
        ", ".join(each if isinstance(each, str) else each["email"] or "…" for each in step["to"])
        or "own addresses",
        ", ".join(step["channels"] or ["all"]),
        step["state"],
        "they have not read it" if step["if_unread"] else "nobody has acknowledged it",
    ]
