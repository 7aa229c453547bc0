"""From a channel's table to its instance."""

from collections.abc import Callable, Iterable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic import BaseModel, SecretStr

from daemon.channels import Channel, ChannelContext, ChannelSettings
from daemon.channels.instance import ChannelInstance
from daemon.channels.registry import BrokenChannel, BrokenPlugin, find_channel_class
from daemon.config.channel import DeviceChannelSettings
from daemon.config.problems import Source
from daemon.config.redaction import describe_error
from daemon.config.validation import NOT_CHECKED, validate
from daemon.model.delivery import INBOX

ContextMaker = Callable[[str, ChannelSettings], ChannelContext]

# The settings that every channel has say how it queues, apart from these.
_QUEUE_SETTINGS = DeviceChannelSettings.model_fields.keys() - {"type", "to", "timeout", "proxy"}


class Broken(NamedTuple):
    """Why a channel cannot start."""

    problem: str
    is_import: bool = False
    """Its code is missing or fails to load, which no edit to its other settings can cause."""
    may_be_a_typo: bool = False


class ChannelLoader:
    def __init__(
        self, source: Source, make_context: ContextMaker, running: Mapping[str, ChannelInstance]
    ) -> None:
        self._source = source
        self._make_context = make_context
        self._running = running
        self.broken: dict[str, Broken] = {}
        """The plugins that did not load, by channel."""

    def load(self, channel_id: str, table: Mapping[str, Any]) -> ChannelInstance | None:
        key, channel_type = f"channels.{channel_id}", table.get("type")
        if channel_id == INBOX:
            self._source.problem(key, "this id is the built-in inbox's; choose another")
        elif not isinstance(channel_type, str):
            self._source.problem(f"{key}.type", 'is required, such as type = "email"')
        else:
            unread = self._source.diagnostics.unread_secrets
            try:
                return self._build(channel_id, find_channel_class(channel_type), table)
            except BrokenPlugin as error:
                broken = Broken(str(error), is_import=True, may_be_a_typo=error.may_be_a_typo)
                return self._placeholder_for(channel_id, table, broken)
            except Exception as error:
                if self._source.diagnostics.unread_secrets == unread:
                    broken = Broken(f"{channel_type} cannot be built: {describe_error(error)}")
                    return self._placeholder_for(channel_id, table, broken)
                self._source.warn(key, NOT_CHECKED)
        return None

    def _placeholder_for(
        self, channel_id: str, table: Mapping[str, Any], broken: Broken
    ) -> ChannelInstance | None:
        key, instance = f"channels.{channel_id}.type", self._build(channel_id, BrokenChannel, table)
        if instance and isinstance(instance.channel, BrokenChannel):
            instance.channel.cause = broken.problem
            if instance.settings.enabled:
                problem = self._source.describe(key, broken.problem)
                self.broken[channel_id] = broken._replace(problem=problem)
            else:
                self._source.warn(key, broken.problem)
        return instance

    def _build(
        self, channel_id: str, channel_class: type[Channel[Any]], table: Mapping[str, Any]
    ) -> ChannelInstance | None:
        key = f"channels.{channel_id}"
        settings = validate(self._source, channel_class.settings_model, table, key)
        if settings is None:
            return None
        contents = {path: sha256(path.read_bytes()).hexdigest() for path in self._source.last_files}
        fingerprint = (channel_class, settings, contents)
        if (running := self._running.get(channel_id)) and running.fingerprint == fingerprint:
            return running
        channel = channel_class(settings, self._make_context(channel_id, settings))
        instance = ChannelInstance(
            channel, fingerprint, _connection_of(settings, contents.values())
        )
        if instance.to_devices and settings.to:
            self._source.problem(f"{key}.to", "browsers subscribe for themselves; remove this")
            return None
        checked = []
        for address in channel.own_addresses():
            try:
                checked.append(instance.check_address(address))
            except ValueError as error:
                self._source.problem(f"{key}.to", str(error))
        instance.own_addresses = tuple(dict.fromkeys(checked))
        return instance


def _connection_of(settings: ChannelSettings, files: Iterable[str]) -> bytes:
    """Return a hash of what a channel connects with: its own settings, secrets and files."""
    own = {name: value for name, value in settings if name not in _QUEUE_SETTINGS}
    return sha256(_spelt_out([own, set(files)]).encode(errors="replace")).digest()


def _spelt_out(value: object) -> str:
    """Return a text for a value that shows its secrets and is the same in every process."""
    match value:
        case SecretStr():
            return repr(value.get_secret_value())
        case BaseModel():
            return _spelt_out(dict(value))
        case Mapping():
            return repr(sorted((str(key), _spelt_out(inner)) for key, inner in value.items()))
        case set() | frozenset():
            return repr(sorted(map(_spelt_out, value)))
        case list() | tuple():
            return repr(list(map(_spelt_out, value)))
    return repr(value)
