"""A page in place of the Telegram app, so that the demo's person can start and block the bot."""

from contextlib import suppress

from aiohttp import web
from jinja2 import Template

from daemon.cli.output import Json
from daemon.testing.telegram import TelegramStandIn

CHAT = "1001"
_SHOWN = 10
_REPLY_SECONDS = 10
_PAGE = Template(
    """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Telegram stand-in</title>
<style>
  body { max-width: 30rem; margin: 2rem auto; padding: 0 1rem; font: 1rem/1.5 system-ui; }
  button { padding: .5rem 1rem; font: inherit; }
  pre { padding: .75rem; border-radius: .5rem; background: #8882; font: inherit; text-wrap: wrap; }
</style>
<main>
<h1>Telegram stand-in</h1>
<form method="post">
  {% if code %}<button name="press" value="start">Start</button>{% endif %}
  {% if is_blocked %}<button name="press" value="unblock">Unblock the bot</button>
  {% else %}<button name="press" value="block">Block the bot</button>{% endif %}
</form>
<p>Your chat with the bot, newest first. Reload the page for more.</p>
{% for text in texts %}<pre>{{ text }}</pre>{% endfor %}
</main>
</html>""",
    autoescape=True,
)


class TelegramWithPage(TelegramStandIn):
    """The stand-in, which also answers the links that would open the app."""

    @property
    def settings(self) -> Json:
        return super().settings | {"receive": True, "link_url": self.url}

    @property
    def page_url(self) -> str:
        return f"{self.url}/{self.username}"

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path != f"/{self.username}":
            return await super().handle(request)
        code = request.query.get("start")
        if request.method == "POST":
            await self._act(str((await request.post()).get("press")), code)
            return web.Response(status=303, headers={"Location": self.page_url})
        texts = [message.text for message in reversed(self.received[-_SHOWN:])]
        page = _PAGE.render(code=code, is_blocked=CHAT in self._blocked, texts=texts)
        return web.Response(text=page, content_type="text/html")

    async def _act(self, pressed: str, code: str | None) -> None:
        if pressed == "block":
            self.block(CHAT)
        elif CHAT in self._blocked:  # In the app too, starting a bot unblocks it.
            self.unblock(CHAT)
        if pressed == "start" and code:
            self.write(CHAT, f"/start {code}", name="You")
            with suppress(TimeoutError):
                await self.wait_for(messages=len(self.received) + 1, timeout=_REPLY_SECONDS)
