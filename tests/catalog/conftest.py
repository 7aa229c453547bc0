import pytest

from daemon.config.problems import Diagnostics
from daemon.loading import load_setup
from daemon.ops.previews import preview_type
from tests.catalog.support import declare, saying

MAIL = {"type": "email", "host": "127.0.0.1", "from": "notify@example.org"}


@pytest.fixture
def load(site):
    """The setup with these types and a mail channel that is never started."""

    def load_types(types, **server):
        site.configure(channels={"mail": MAIL}, server={"public_url": "https://n.test"} | server)
        declare(site, types)
        return load_setup(site.path, Diagnostics())

    return load_types


@pytest.fixture
def title(load):
    """What a template gives for a payload."""

    def render(template, language="en", timezone="UTC", **payload):
        setup = load({"t": {"text": {language: saying(template)["text"]["en"]}}}, timezone=timezone)
        return preview_type(setup, "t", language, payload)[0].title

    return render
