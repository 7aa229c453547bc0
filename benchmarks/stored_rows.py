"""Fills an SQLite file with copies of its one event. Publishing a million would take minutes."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from benchmarks.messages import message
from daemon.model.search import words_of

DAYS = 6
"""That a mixed history spans: less than anything is kept for."""
RARE_WORD, RARE_TYPE = "Zanzibar", "customs.held"
"""Only the tenth-oldest event of a mixed history has these."""

# For each table, how copy number `n` differs from the original.
_Changes = Mapping[str, Mapping[str, str]]
_PERSON = "printf('p%06d', n % :people)"
_ADDRESS = f"{_PERSON} || '@example.org'"
_ALIKE: _Changes = {
    "events": {"id": "n"},
    "deliveries": {
        "id": "2 * n + (channel = 'inbox')",
        "event_id": "n",
        "recipient": _PERSON,
        "address": f"iif(channel = 'inbox', {_PERSON}, {_ADDRESS})",
    },
    "queue": {"position": "n", "delivery_id": "2 * n", "event_id": "n", "address": _ADDRESS},
    "inbox": {"id": "n", "event_id": "n", "recipient": _PERSON},
}

_TIME = f":newest - (1 - n / (:copies + 1.0)) * {DAYS * 86400}"
_IS_OLD = "n <= :copies * 0.8"
_IS_DEAD = "n % 53 = 0"
_ENDED = f"channel != 'inbox' AND {_IS_OLD}"
_ORDER_NUMBER = f"iif(n = 10, '{RARE_WORD}', n)"
_ORDER = "replace(replace({}, 'rder 0 ', 'rder ' || {} || ' '), 'p000000', {})"
_MIXED: _Changes = {
    "events": {
        "id": "4 * n",
        "created_at": _TIME,
        "type": f"iif(n = 10, '{RARE_TYPE}', 'order.kind' || (n % 7))",
        "document": _ORDER.format("document", _ORDER_NUMBER, _PERSON),
        "words": _ORDER.format("words", f"lower({_ORDER_NUMBER})", _PERSON),
    },
    "deliveries": {
        **_ALIKE["deliveries"],
        "id": "4 * n + 1 + (channel = 'inbox')",
        "event_id": "4 * n",
        "status": f"iif({_ENDED}, iif({_IS_DEAD}, 'dead', 'sent'), status)",
        "reason": f"iif({_ENDED}, iif({_IS_DEAD}, 'rejected', 'accepted'), reason)",
        "finished_at": f"iif({_ENDED} OR channel = 'inbox', {_TIME}, NULL)",
    },
    "queue": {**_ALIKE["queue"], "delivery_id": "4 * n + 1", "event_id": "4 * n"},
    "inbox": {
        **_ALIKE["inbox"],
        "event_id": "4 * n",
        "created_at": _TIME,
    },
}


def copy_the_event(path: Path, copies: int, people: int) -> None:
    """Add copies that differ only in their ids and people."""
    with closing(_connect(path)) as database:
        _copy(database, _ALIKE, {"copies": copies, "people": people})
        database.commit()


def copy_as_mixed_history(path: Path, copies: int, people: int) -> None:
    """Add copies of `message(0)`, queued and unread, each with its own number, time and fate.

    The oldest four fifths are read, and their mail is sent or, for one in 53, dead.
    """
    with closing(_connect(path)) as database:
        [(newest, words)] = database.execute("SELECT created_at, words FROM events")
        assert words == words_of(message(0).title, message(0).body)
        values = {"copies": copies, "people": people, "newest": newest}
        _copy(database, _MIXED, values, queued=f"NOT {_IS_OLD}")
        # Afterwards, since the counts take every new row to be unread.
        database.execute("UPDATE inbox SET read_at = created_at WHERE id <= ? * 0.8", [copies])
        database.commit()


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    database.executescript(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000"
    )
    return database


def _copy(
    database: sqlite3.Connection,
    changes: _Changes,
    values: Mapping[str, float],
    queued: str = "TRUE",
) -> None:
    for table, changed in changes.items():
        columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
        database.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
        database.execute(
            f"""INSERT INTO {table}
                WITH RECURSIVE numbers (n) AS
                    (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :copies)
                SELECT {", ".join(changed.get(column, column) for column in columns)}
                FROM numbers CROSS JOIN first_{table}
                WHERE {queued if table == "queue" else "TRUE"}""",
            values,
        )
