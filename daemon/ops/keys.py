"""The keys in force: finds a token's key, and keeps track of uses and refusals."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import BaseModel

from daemon.config.snapshot import Config
from daemon.loading import CurrentSetup
from daemon.model.access import Key, Role, token_digest
from daemon.model.bus import TokenRefused, WayIn
from daemon.model.clock import Clock
from daemon.model.errors import Unavailable
from daemon.model.event import DEFAULT_TENANT
from daemon.queue.worker import Worker
from daemon.store import Store

_SECONDS_BETWEEN_SAVES = 60.0
# Too few digits to confirm a guess at the token.
_MARK_LENGTH = 6


class KeyView(BaseModel):
    name: str
    role: Role
    tenant: str
    last_used_at: datetime | None
    """With any token that it has or has had."""
    token_last_used_at: datetime | None
    has_old_token: bool
    old_token_last_used_at: datetime | None


class KeyRegistry(Worker):
    """Notes each use in memory and saves them together, so that a request costs no write."""

    def __init__(
        self, store: Store, current: CurrentSetup, own_token: str | None, clock: Clock
    ) -> None:
        super().__init__("the use of keys", clock, store)
        self.refused = 0
        """Tokens refused since the start."""
        self._current = current
        self._own_token = own_token
        """The admin token from the state folder. It counts only while the config has no keys."""
        self._config: Config | None = None
        self._by_digest: dict[str, Key] = {}
        self._unsaved: dict[tuple[str, str], float] = {}

    def find(self, token: str) -> Key | None:
        """Return the token's key. The lookup is by hash, so its timing says nothing of a token."""
        return self.find_by_digest(token_digest(token))

    def find_by_digest(self, digest: str) -> Key | None:
        if key := self._keys().get(digest):
            self._unsaved[_mark(key)] = self._clock.now()
        return key

    def named(self, name: str) -> Key | None:
        """Return a configured key, for a caller who is trusted without its token."""
        settings = self._current.setup.config.keys.get(name)
        return self.find(settings.token.get_secret_value()) if settings else None

    def note_refusal(self, way: WayIn, client: str | None) -> None:
        self.refused += 1
        self._store.bus.report(TokenRefused(way, client or ""))

    async def describe(self) -> list[KeyView]:
        unsaved = dict(self._unsaved)
        uses = dict(await self._store.read(lambda tx: tx.key_uses.all()))
        uses |= {mark: max(time, uses.get(mark, 0)) for mark, time in unsaved.items()}
        moments = {mark: datetime.fromtimestamp(uses[mark], UTC) for mark in uses}
        latest = {name: moments[name, token] for name, token in sorted(uses, key=uses.__getitem__)}
        tokens: dict[str, list[Key]] = {}
        for key in self._keys().values():
            tokens.setdefault(key.name, []).append(key)
        return [
            KeyView(
                name=key.name,
                role=key.role,
                tenant=key.tenant,
                last_used_at=latest.get(key.name),
                token_last_used_at=moments.get(_mark(key)),
                has_old_token=bool(old),
                old_token_last_used_at=moments.get(_mark(old[0])) if old else None,
            )
            for key, *old in tokens.values()
        ]

    async def step(self) -> float:
        await self.save()
        return _SECONDS_BETWEEN_SAVES

    async def save(self) -> None:
        if (uses := dict(self._unsaved)) and not self._store.trouble:
            with suppress(Unavailable):
                await self._write(lambda tx: tx.key_uses.save(uses))
                self._unsaved = dict(self._unsaved.items() - uses.items())

    def _keys(self) -> dict[str, Key]:
        config = self._current.setup.config
        if config is not self._config:
            self._config, self._by_digest = config, {k.digest: k for k in self._keys_in(config)}
        return self._by_digest

    def _keys_in(self, config: Config) -> Iterator[Key]:
        for name, key in config.keys.items():
            for token in key.tokens.values():
                yield Key(name, key.role, key.tenant, token_digest(token.get_secret_value()))
        if not config.keys and self._own_token:
            yield Key("admin", Role.ADMIN, DEFAULT_TENANT, token_digest(self._own_token))


def _mark(key: Key) -> tuple[str, str]:
    return key.name, key.digest[:_MARK_LENGTH]
