"""Builds and checks everything that a reload swaps. Nothing here changes what is running."""

from daemon.loading.channels import ContextMaker
from daemon.loading.setup import Live, Setup, load_setup, medium_of

__all__ = ["ContextMaker", "Live", "Setup", "load_setup", "medium_of"]
