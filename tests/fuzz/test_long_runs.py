"""A short piece many times over, which is what makes a parser take quadratic time or recurse."""

import json

import pytest
from hypothesis import given

from tests.compat.support import TOKEN
from tests.fuzz.strategies import Content, examples, joined, one, raw

SIZE = 200_000
pieces = one(
    *("a", " ", "\n", "\\", '"', "'", ",", ";", "=", "%", "&", "*", "_", "`", "[", "](", "![", ">"),
    *("- ", "|", "<", "<a:", "<!", "<b>", "<td>", "<li>", "{{", ".a", "=?a?q?", "?=", "--b\n", "1"),
)


def as_json(**document):
    return Content("application/json", json.dumps(document).encode())


PLACES = {
    "ntfy markdown": lambda run: ("/", as_json(topic="a", message=run, markdown=True)),
    "ntfy actions": lambda run: ("/", as_json(topic="a", actions=f"copy, {run[:31_000]}")),
    "slack text": lambda run: (f"/services/{TOKEN}", as_json(text=run)),
    "mattermost text": lambda run: (f"/hooks/{TOKEN}", as_json(text=run)),
    "gotify form": lambda run: ("/message", raw(f"message={run}")),
    "apprise html": lambda run: ("/notify", as_json(title="a", body=run, format="html")),
    "mail subject": lambda run: ("/v1/inbound/mail", raw(f"Subject: {run}\n\na")),
    "mail parameters": lambda run: ("/v1/inbound/mail", raw(f"Content-Type: a/b; {run}\n\na")),
    "mail parts": lambda run: (
        "/v1/inbound/mail",
        raw(f"Content-Type: multipart/mixed; boundary=b\n\n--b\n{run}"),
    ),
}


@pytest.mark.parametrize("place", PLACES)
@examples(6, long=12)
@given(piece=joined(pieces, most=3))
def test_a_long_run_is_answered_in_time(sender, place, piece):
    sender.post(*PLACES[place](piece * (SIZE // len(piece))))
