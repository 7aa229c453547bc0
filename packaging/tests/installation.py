"""The built packages, the paths that they install, and the old database that they must upgrade."""

import gzip
import json
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
CONFIG, TOKEN = "/etc/tidings/tidings.toml", "/etc/tidings/secrets/admin-token"
DATABASE, BACKUP = "/var/lib/tidings/tidings.db", "/var/lib/tidings/before-upgrade.tar.gz"
_FORMAT_1 = CHECKOUT / "tests/upgrade/format_1"


def package(name):
    [path] = CHECKOUT.glob(f"dist/{name}_*.deb")
    return path


def old_database():
    """Returns the SQLite file that commit 8461e54 wrote."""
    return gzip.decompress((_FORMAT_1 / "sqlite.db.gz").read_bytes())


def old_events():
    """Returns that database's events by name, as the API of that commit showed them."""
    return json.loads(gzip.decompress((_FORMAT_1 / "sqlite.json.gz").read_bytes()))["events"]
