import re
import ssl
import tomllib

import httpx
import pytest

from tests.support.reverse_proxy import AUTHORITY, EXAMPLES, run_proxy
from tests.support.site import Api

MANUAL = (EXAMPLES.parents[1] / "docs/proxy.md").read_text()
SERVER = tomllib.loads(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1])["server"]


@pytest.fixture
async def daemon(site):
    async with site.run(recipients={"ana": {"name": "Ana"}}) as daemon:
        yield daemon


@pytest.fixture(params=sorted(path.name for path in EXAMPLES.iterdir()))
async def proxy(request, site, daemon):
    with run_proxy(request.param, site.folder / "proxy", daemon.url) as proxy:
        site.configure(server=SERVER | {"public_url": proxy.url})
        await daemon.post("/v1/reload")
        yield proxy


@pytest.fixture
async def stranger(proxy):
    """A client without a token, at an address other than the proxy's."""
    context = ssl.create_default_context()
    AUTHORITY.configure_trust(context)
    transport = httpx.AsyncHTTPTransport(verify=context, local_address="127.0.0.2")
    async with httpx.AsyncClient(
        base_url=proxy.url, transport=transport, timeout=60, trust_env=False
    ) as client:
        yield client


@pytest.fixture
async def api(proxy):
    """An admin who calls through the proxy."""
    api = Api(proxy.url)
    async with api.http:
        yield api
