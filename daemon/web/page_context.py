"""What every page needs: who is looking, in which language, and under which path prefix."""

from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from fastapi import Depends, Request
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse, RedirectResponse, Response

from daemon.api.authentication import Authenticator, Callers
from daemon.api.services import Services, WithServices
from daemon.catalog.languages import Words, own_languages_among
from daemon.catalog.links import Site
from daemon.model.event import DEFAULT_TENANT
from daemon.model.recipient import Recipient, Tenant

FROM_ANY_PAGE = {"Access-Control-Allow-Origin": "*"}
"""For a link that is its own credential, so that a button in ntfy's web app can post to it."""
GET_OR_HEAD = ["GET", "HEAD"]
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "manifest-src 'self'; worker-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
# On every page: some have a token in their address, and the rest are personal.
PAGE_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

_templates = Environment(
    loader=PackageLoader("daemon.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


class PageLocale(NamedTuple):
    """The site's name and look, and the phrases for one page."""

    site: Site
    words: Words


def page_words(*wanted: str) -> Words:
    return Words(*wanted, package="daemon.web")


def _headers_for(site: Site) -> dict[str, str]:
    """Return a page's headers, with a policy that lets the site's logo load."""
    if not site.logo:
        return PAGE_HEADERS
    logo = urlsplit(site.logo)
    policy = POLICY.replace("img-src 'self'", f"img-src 'self' {logo.scheme}://{logo.netloc}")
    return PAGE_HEADERS | {"Content-Security-Policy": policy}


class PageContext:
    def __init__(self, request: Request, services: Services) -> None:
        self.request = request
        self.services = services
        self.authenticator: Authenticator = request.app.state.authenticator
        public_url = urlsplit(services.current.renderer.public_url)
        self.prefix = public_url.path
        self.is_secure = public_url.scheme == "https"

    async def callers(self) -> Callers:
        return await self.authenticator.identify_browser(self.request)

    async def locale_for(self, person: Recipient) -> PageLocale:
        tenant = await self.services.store.read(lambda tx: tx.tenants.get(person.tenant))
        renderer = self.services.current.renderer
        language = renderer.user_locale(person, tenant).language
        return PageLocale(renderer.site(tenant), page_words(language, self._server_language))

    def locale_for_anonymous(self, tenant: Tenant | None = None) -> PageLocale:
        # Browsers list languages by falling weight, so the order is all we need.
        listed = self.request.headers.get("accept-language", "").split(",")
        wanted = [entry.partition(";")[0].strip().lower() for entry in listed]
        known = own_languages_among(wanted)
        site = self.services.current.renderer.site(tenant) if tenant else self._server_site
        return PageLocale(site, page_words(*known, self._server_language))

    def locale_for_operator(self) -> PageLocale:
        return PageLocale(self._server_site, page_words("en"))

    def page(
        self, template: str, locale: PageLocale, status: int = 200, **values: object
    ) -> Response:
        html = _templates.get_template(template).render(
            values, root=self.prefix, site=locale.site, words=locale.words, say=locale.words.say
        )
        return HTMLResponse(html, status, _headers_for(locale.site))

    def redirect(self, path: str) -> Response:
        return RedirectResponse(self.prefix + path, 303, PAGE_HEADERS)

    @property
    def _server_site(self) -> Site:
        return self.services.current.renderer.site(Tenant(DEFAULT_TENANT))

    @property
    def _server_language(self) -> str:
        return self.services.current.setup.config.server.language


async def _page_context(request: Request, services: WithServices) -> PageContext:
    return PageContext(request, services)


WithPageContext = Annotated[PageContext, Depends(_page_context)]
