"""A setup: the config, the catalog and the channels' instances, which belong together."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from daemon.catalog.loader import load_catalog
from daemon.catalog.message_links import Identity
from daemon.catalog.render_inputs import ChannelFormat
from daemon.catalog.renderer import Renderer
from daemon.catalog.types import Catalog
from daemon.channels import ChannelContext, ChannelSettings
from daemon.channels.instance import ChannelInstance
from daemon.config.problems import Diagnostics, Source
from daemon.config.snapshot import Config, read_config
from daemon.loading.channels import Broken, ChannelLoader, ContextMaker
from daemon.loading.references import check_references


@dataclass(frozen=True)
class Setup:
    path: Path | None
    config: Config
    catalog: Catalog
    channels: Mapping[str, ChannelInstance]
    """Also the disabled ones, which are never started."""
    broken: Mapping[str, Broken]
    """The channels whose plugin did not load. That need not keep the others from starting."""

    @cached_property
    def token(self) -> object:
        """Stands for it in the key of a cache, without keeping its channels alive."""
        return object()

    @cached_property
    def enabled_ids(self) -> list[str]:
        return [name for name, instance in self.channels.items() if instance.settings.enabled]

    def enabled(self, channel_id: str) -> ChannelInstance | None:
        instance = self.channels.get(channel_id)
        return instance if instance and instance.settings.enabled else None

    @cached_property
    def has_alike_channels(self) -> bool:
        """Whether any two channels are of one type."""
        return len({instance.type for instance in self.channels.values()}) < len(self.channels)

    @cached_property
    def has_push(self) -> bool:
        return any(instance.to_devices for instance in self.channels.values())

    def primaries_of(self, channel_id: str) -> tuple[str, ...]:
        """Return the enabled channels of its own type that a channel is the standby of."""
        return self._primaries.get(channel_id, ())

    @cached_property
    def _primaries(self) -> dict[str, tuple[str, ...]]:
        primaries: dict[str, tuple[str, ...]] = {}
        for primary in map(self.channels.__getitem__, self.enabled_ids):
            standby = self.channels.get(primary.settings.fallback or "")
            while standby and standby.type == primary.type:
                primaries[standby.id] = (*primaries.get(standby.id, ()), primary.id)
                standby = self.channels.get(standby.settings.fallback or "")
        return primaries


def _detached_context(channel_id: str, settings: ChannelSettings) -> ChannelContext:
    return ChannelContext(channel_id, threads=settings.concurrency)


def load_setup(
    path: Path | None,
    diagnostics: Diagnostics,
    make_context: ContextMaker = _detached_context,
    running: Setup | None = None,
) -> Setup:
    """Load and check a setup, keeping the channels that are as in `running`.

    Raises `ConfigError` with every problem.
    """
    path = path and path.absolute()
    source = Source(path, diagnostics)
    config = read_config(source)
    catalog = load_catalog(config.server, source)
    loader = ChannelLoader(source, make_context, running.channels if running else {})
    loaded = {name: loader.load(name, table) for name, table in config.channel_tables.items()}
    channels = {name: instance for name, instance in loaded.items() if instance}
    check_references(source, config, catalog, channels)
    if diagnostics.problems:
        diagnostics.problems += (broken.problem for broken in loader.broken.values())
        diagnostics.raise_problems()
    return Setup(path, config, catalog, channels, loader.broken)


def format_of(instance: ChannelInstance) -> ChannelFormat:
    channel = instance.channel
    return ChannelFormat(
        instance.settings.language,
        channel.digest_bytes,
        channel.wants_letter,
        shows_links=not instance.to_devices,
        sends_files=channel.sends_files,
        shows_buttons=channel.shows_buttons,
        shows_tags=channel.shows_tags,
    )


class CurrentSetup:
    """The setup in force. Read it inside a transaction, and it matches what the store holds."""

    def __init__(self, setup: Setup, identity: Identity) -> None:
        self.identity = identity
        self.swap(setup)

    def swap(self, setup: Setup) -> None:
        self.setup = setup
        config = setup.config
        self.renderer = Renderer(setup.catalog, config.server, self.identity, config.attachments)
