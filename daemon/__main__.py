"""The entry point of `tidings`."""

import os
import signal
import sys


def main() -> None:
    if "serve" in sys.argv:
        # Before the slow imports: it would end the process, and systemd would call that clean.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        if os.getpid() == 1:
            # A container's first process never gets a signal for which it has no handler.
            signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    from daemon import cli

    cli.main()


if __name__ == "__main__":
    main()
