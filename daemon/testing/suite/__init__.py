"""The checks that every channel has to pass, as a pytest base class: see docs/plugins.md."""

from daemon.testing.suite.arrivals import Arrived
from daemon.testing.suite.buttons import ButtonChecks
from daemon.testing.suite.files import FileChecks
from daemon.testing.suite.fixtures import Provider
from daemon.testing.suite.leaks import LeakChecks
from daemon.testing.suite.text import TextChecks
from daemon.testing.suite.updates import UpdateChecks

__all__ = ["Arrived", "ChannelSuite", "Provider"]


class ChannelSuite(LeakChecks, UpdateChecks, ButtonChecks, FileChecks, TextChecks):
    """The conformance tests. Subclass it, set `channel_class`, supply `provider` and `arrived`."""
