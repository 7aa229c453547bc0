"""Type files and rendered messages for tests."""

from daemon.catalog.message_links import Identity
from daemon.catalog.render_inputs import ChannelFormat, Content
from daemon.catalog.renderer import Renderer
from daemon.catalog.signing import Signer
from daemon.model.delivery import Delivery
from daemon.model.recipient import Recipient, RenderData, Tenant
from daemon.testing.process import write_config

DOCUMENT = {"type": "document", "id": "1"}
MAIL_FORMAT = ChannelFormat(wants_letter=True)
RENDER_DATA = RenderData(Tenant("default"), {}, {})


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


def renderer_for(setup, local_url="http://127.0.0.1:8470"):
    return Renderer(setup.catalog, setup.config.server, Identity("test", Signer(""), local_url))


def message_of(renderer, events, channel_format=MAIL_FORMAT):
    """What Ana would be sent."""
    delivery = Delivery(1, "default", events[-1].id, "mail", "ana")
    content = Content(events, Recipient("default", "ana"), RENDER_DATA)
    return renderer.message(delivery, content, channel_format)
