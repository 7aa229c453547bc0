"""Type files for tests."""

from daemon.testing.process import write_config

DOCUMENT = {"type": "document", "id": "1"}


def saying(title, body="", **settings):
    """A type's table, with English texts."""
    return {"text": {"en": {"title": title, "body": body}}, **settings}


def declare(site, types, category=None, file="types"):
    """Write a type file, and make its folder the site's `server.types_dir`."""
    folder = site.folder / "types"
    folder.mkdir(exist_ok=True)
    write_config(
        folder / f"{file}.toml", {"types": types} | ({"category": category} if category else {})
    )
    site.configure(server=site.config.get("server", {}) | {"types_dir": "types"})
