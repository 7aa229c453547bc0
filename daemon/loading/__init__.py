"""Builds and checks everything that a reload swaps. Nothing here changes what is running."""

from daemon.loading.channels import ContextMaker
from daemon.loading.setup import CurrentSetup, Setup, format_of, load_setup

__all__ = ["ContextMaker", "CurrentSetup", "Setup", "format_of", "load_setup"]
