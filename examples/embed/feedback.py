"""Hears what became of the shop's messages. A real application needs only one of the two ways."""

import base64
import hmac
import json
import os
import time
from email.message import Message
from typing import Any

from messages import call

SECRET = os.environ.get("TIDINGS_FEEDBACK_SECRET", "")
OLDEST_SECONDS = 300


class FeedbackLog:
    """A real application keeps the entries and the cursor in its database."""

    def __init__(self) -> None:
        self._entries: dict[int, Any] = {}  # By id, since an entry may come twice.
        self._cursor = ""

    def take_post(self, headers: Message, body: bytes) -> bool:
        """Keep a posted entry, and return whether it is from the daemon."""
        if is_genuine := is_signed(headers, body):
            entry = json.loads(body)
            self._entries[int(entry["id"])] = entry
        return is_genuine

    def poll(self) -> None:
        has_more = True
        while has_more:
            page = call(None, "GET", "/v1/feedback" + (self._cursor and f"?after={self._cursor}"))
            self._entries |= {int(entry["id"]): entry for entry in page["items"]}
            self._cursor, has_more = page["next_cursor"], page["has_more"]

    def lines(self, tenant: str) -> list[str]:
        """Return a tenant's entries in words, the newest first."""
        entries = (entry for _, entry in sorted(self._entries.items(), reverse=True))
        return [in_words(entry) for entry in entries if entry["data"]["tenant"] == tenant]


def is_signed(headers: Message, body: bytes) -> bool:
    """Check a Standard Webhooks signature. The `standardwebhooks` package does the same."""
    sent_at = headers.get("webhook-timestamp", "")
    if not (SECRET and sent_at.isdecimal()) or abs(time.time() - int(sent_at)) > OLDEST_SECONDS:
        return False
    key = base64.b64decode(SECRET.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{headers['webhook-id']}.{sent_at}.".encode() + body, "sha256")
    given = headers.get("webhook-signature", "").encode().split()
    return any(hmac.compare_digest(each, b"v1," + base64.b64encode(digest)) for each in given)


def in_words(entry: Any) -> str:
    data = entry["data"]
    parts = (data["event_type"], data["channel"], data["address"] or data["recipient"])
    return f"{entry['type']}: {', '.join(filter(None, parts))}"
