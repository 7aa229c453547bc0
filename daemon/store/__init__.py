"""All SQL. Other parts hand `Store.write` or `Store.read` a function of a `Transaction`."""

from daemon.store.sqlite import Store, open_store
from daemon.store.transaction import Transaction

__all__ = ["Store", "Transaction", "open_store"]
