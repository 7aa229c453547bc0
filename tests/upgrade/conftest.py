import gzip
import json
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from tests.catalog.support import declare

FORMAT_1 = Path(__file__).with_name("format_1")


def unpacked(name):
    return gzip.decompress((FORMAT_1 / name).read_bytes())


@pytest.fixture
def old(site, store):
    """Puts the format-1 installation into `site`, and returns the notes that its writer took."""
    notes = SimpleNamespace(**json.loads(unpacked(f"{store}.json.gz")))
    notes.ids = {name: event["id"] for name, event in notes.events.items()}
    site.state_dir.mkdir(mode=0o700)
    if site.database:
        (site.state_dir / "node-id").write_text("format-1")
        with psycopg.connect(site.database) as connection:
            connection.execute((FORMAT_1 / "postgresql.sql").read_text("utf-8"))
    else:
        (site.state_dir / "tidings.db").write_bytes(unpacked("sqlite.db.gz"))
    site.clock.wall = site.clock.running = notes.time
    site.configure(**notes.config)
    declare(site, notes.types)
    return notes
