"""Our SQL is written for SQLite. These are all the ways in which PostgreSQL spells it otherwise."""

import itertools
import re
from functools import lru_cache

_STATEMENT = {
    # Hints for SQLite's planner.
    r" INDEXED BY \w+": "",
    r"(?<=[\s(])\+(?=[a-z])": "",
    r"\bCROSS JOIN\b": "JOIN",
    # An empty list.
    r"\bNOT IN \(\)": "!= ALL('{}')",
    r"\bIN \(\)": "= ANY('{}')",
    r"\bmax(?=\([^()]*,)": "greatest",
    r"\binstr\(": "strpos(",
    r"\blength\(CAST\(([^()]+) AS BLOB\)\)": r"octet_length(\1)",
    r"\browid\b": "ctid",
}
# In place of FTS5; see trigrams.py. It needs no extension. The short pending list bounds the
# time of an insert that has to empty it.
_TRIGRAM_INDEX = """
    CREATE FUNCTION trigrams_of(text) RETURNS tsvector LANGUAGE plpgsql IMMUTABLE STRICT AS $$
    DECLARE letters text[] := string_to_array($1, NULL);
    BEGIN RETURN array_to_tsvector(ARRAY(
        SELECT a || b || c FROM unnest(letters, letters[2:], letters[3:]) AS each (a, b, c)
        WHERE a != ' ' AND c IS NOT NULL));
    END $$;
    ALTER TABLE lookup_events ADD COLUMN text TEXT NOT NULL;
    CREATE INDEX lookup_trigrams ON lookup_events USING gin (trigrams_of(text))
        WITH (gin_pending_list_limit = 256);
"""
_SCHEMA = {
    r"--.*": "",
    r"CREATE VIRTUAL TABLE lookup_trigrams [^;]+;": _TRIGRAM_INDEX,
    r"(INSERT INTO lookup_trigrams|CREATE VIRTUAL TABLE lookup_trigram_list) [^;]+;": "",
    r"\bINTEGER\b": "BIGINT",
    r"\bBLOB\b": "BYTEA",
    r"\bREAL\b": "DOUBLE PRECISION",
    # Byte order, as in SQLite: cursors compare ids both here and in Python.
    r"\bTEXT\b": 'TEXT COLLATE "C"',
    r" WITHOUT ROWID": "",
    # SQLite ends every index with the table's key by itself.
    r"/\*(, \w+)\*/": r"\1",
    r"DROP TRIGGER (\w+)": r"DROP FUNCTION \1 CASCADE",
    r"(?s)CREATE TRIGGER (\w+) (AFTER .+? ON \w+)\s+(?:WHEN (.+?) )?BEGIN(.+?)\nEND;": (
        lambda trigger: (
            f"CREATE FUNCTION {trigger[1]}() RETURNS trigger LANGUAGE plpgsql"
            f" AS $$ BEGIN {trigger[4]} RETURN NULL; END $$;"
            f" CREATE TRIGGER {trigger[1]} {trigger[2]} FOR EACH ROW"
            f" WHEN ({trigger[3] or 'TRUE'}) EXECUTE FUNCTION {trigger[1]}();"
        )
    ),
}


@lru_cache(512)
def statement(sqlite: str) -> str:
    for pattern, replacement in _STATEMENT.items():
        sqlite = re.sub(pattern, replacement, sqlite)
    numbers = itertools.count(1)
    return re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(numbers)}", sqlite)


def script(sqlite: str) -> str:
    for pattern, replacement in _SCHEMA.items():
        sqlite = re.sub(pattern, replacement, sqlite)  # type: ignore[call-overload]
    return sqlite
