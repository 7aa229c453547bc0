"""Takes in the mail that `sendmail` has left in the spool."""

import heapq
import math
import os
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import anyio
import structlog
from anyio.to_thread import run_sync

from daemon.api.authentication import CONTROL_KEY
from daemon.api.authorization import Grant, authorize
from daemon.api.compat.call import Failure
from daemon.api.compat.drafts import LOCAL_USERS
from daemon.api.compat.mail import Submitted, publish_mail
from daemon.api.compat.mail_limits import LARGEST_TEXT
from daemon.api.problems import Unauthorized
from daemon.api.services import Services
from daemon.attachments.limits import largest_with_files
from daemon.config.redaction import describe_error
from daemon.model.access import Permission
from daemon.model.clock import moment
from daemon.model.errors import Refusal, TooFrequent, Unavailable
from daemon.model.resources import shortage
from daemon.ops.mail_spool import FINISHED, UNFINISHED, SpooledMail, read_mail
from daemon.store.notices import Notice, NoticeKind

log = structlog.get_logger()

_LOOK_SECONDS = 1.0
_FILES_A_STEP = 200
_RETRY_SECONDS = 60.0
_UNFINISHED_SECONDS = 86400.0


class MailPickup:
    """A file is deleted after its event is committed, under an idempotency key of its own."""

    def __init__(self, services: Services, folder: Path) -> None:
        self._services = services
        self._folder = folder
        self._config = services.current.setup.config
        self._not_before: dict[str, float] = {}
        """When to try each file again that was not taken. A refused one waits for a reload."""

    async def run(self) -> None:
        while True:
            if await self.step() < _FILES_A_STEP:
                await anyio.sleep(_LOOK_SECONDS)

    async def step(self) -> int:
        """Take in the oldest files that are due, and return how many there were."""
        if (config := self._services.current.setup.config) is not self._config:
            self._config, self._not_before = config, {}
        names = await run_sync(self._due_names, self._services.clock.steady())
        for name in names:
            try:
                await self._take(name)
            except Exception as error:
                await self._put_off(name, error)
        return len(names)

    def _due_names(self, now: float) -> list[str]:
        """List the folder, and delete what a writer left unfinished long ago."""
        due, waiting = [], {}
        with os.scandir(self._folder) as entries:
            for entry in entries:
                not_before = self._not_before.get(entry.name, -math.inf)
                if UNFINISHED.fullmatch(entry.name):
                    _delete_if_older(entry, _UNFINISHED_SECONDS)
                elif not_before > now:
                    waiting[entry.name] = not_before
                elif FINISHED.fullmatch(entry.name):
                    due.append(entry.name)
        self._not_before = waiting
        return heapq.nsmallest(_FILES_A_STEP, due)

    async def _take(self, name: str) -> None:
        services, path = self._services, self._folder / name
        largest = largest_with_files(self._config.attachments, LARGEST_TEXT)
        async with AsyncExitStack() as turns:
            await turns.enter_async_context(services.large_bodies.decoding())
            mail = await run_sync(read_mail, path, largest)
            turns.push_async_callback((upload := services.new_upload()).close)
            left_at = moment(min(max(mail.written_at, 0), time.time()))
            submitted = Submitted(
                mail.content,
                mail.envelope.sender,
                mail.envelope.recipients,
                mail_id=path.stem,
                note=f"User {mail.owner} left it in the spool at {left_at:%F %T} UTC.",
                age=time.time() - left_at.timestamp(),
            )
            await publish_mail(services, self._grant(mail), upload, submitted)
        await run_sync(lambda: path.unlink(missing_ok=True))

    def _grant(self, mail: SpooledMail) -> Grant:
        """Authorize it as its key or, without one, as the user who owns the file."""
        if digest := mail.envelope.token_digest:
            if (key := self._services.keys.find_by_digest(digest)) is None:
                raise Unauthorized("its token is no key's")
        else:
            key = CONTROL_KEY if mail.owner in (0, os.geteuid()) else LOCAL_USERS
        return authorize(key, Permission.PUBLISH, mail.envelope.tenant or "")

    async def _put_off(self, name: str, error: Exception) -> None:
        now = self._services.clock.steady()
        if isinstance(error, TooFrequent):
            self._not_before[name] = now + error.wait
        elif isinstance(error, Unavailable) or shortage(error):
            self._not_before[name] = now + _LOOK_SECONDS
        elif isinstance(error, FileNotFoundError):
            return  # Its writer has removed it, or another node has taken it.
        elif isinstance(error, Refusal | ValueError | OSError):
            self._not_before[name] = math.inf
            cause = (
                Failure.of(error).detail if isinstance(error, Refusal) else describe_error(error)
            )
            log.error("a spooled mail is refused", file=str(self._folder / name), cause=cause)
            notice = Notice(NoticeKind.SPOOL_REFUSED, detail=str(self._folder / name))
            with suppress(Unavailable):
                await self._services.store.write(lambda tx: tx.notices.add(notice))
        else:
            self._not_before[name] = now + _RETRY_SECONDS
            log.error("a spooled mail cannot be taken in", file=name, exc_info=error)


def _delete_if_older(entry: os.DirEntry[str], seconds: float) -> None:
    with suppress(OSError):
        if time.time() - entry.stat(follow_symlinks=False).st_ctime > seconds:
            Path(entry.path).unlink()
