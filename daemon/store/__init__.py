"""All SQL. Other parts hand `Store.write` or `Store.read` a function of a `Transaction`."""

from daemon.store.base import Shared, Store
from daemon.store.sqlite import open_sqlite
from daemon.store.transaction import Transaction

__all__ = ["Shared", "Store", "Transaction", "open_sqlite"]
