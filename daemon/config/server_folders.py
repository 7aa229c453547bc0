"""Reads the daemon's folders from a config, without the models, which are slow to import."""

from pathlib import Path
from typing import Any

from daemon.config.environment import merged, read_environment
from daemon.config.includes import read_with_includes
from daemon.config.paths import MissingFile, locate
from daemon.config.problems import Source


def server_values(source: Source, *keys: str) -> dict[str, Any]:
    """Return those of the `[server]` keys that are set, not yet validated."""
    # An included file that is broken must not hide what the main one says.
    written = read_with_includes(source) or source.read() or {}
    server = merged(written, read_environment(source)).get("server")
    found = server if isinstance(server, dict) else {}
    return {key: found[key] for key in keys if key in found}


def read_folders(source: Source, *keys: str) -> dict[str, Path] | None:
    """Return the folders that these `[server]` keys name, or `None` if one has a problem."""
    values = server_values(source, *keys)
    try:
        return {key: locate(source.folder, Path(name)) for key, name in values.items()}
    except (TypeError, MissingFile):
        # The model words the problem.
        from daemon.config.settings import ServerSettings
        from daemon.config.validation import validate

        if (server := validate(source, ServerSettings, values, "server")) is None:
            return None
        return {key: path for key in values if (path := getattr(server, key))}
