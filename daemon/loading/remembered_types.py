"""Fills the catalog with the types that the store has and this node has not loaded."""

from collections.abc import Iterable

from daemon.catalog.types import Catalog
from daemon.model.event import Event
from daemon.store import Transaction


def recall_types(tx: Transaction, catalog: Catalog, events: Iterable[Event]) -> None:
    """Learn the types of these events, if another node has loaded them a moment ago."""
    if any(event.declared and not catalog.version_of(event) for event in events):
        catalog.recall(tx.installation.remembered_types())
