"""The entry point of `tidings`."""

import signal
import sys


def main() -> None:
    if "serve" in sys.argv:
        # Before the slow imports: it would end the process, and systemd would call that clean.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from daemon import cli

    cli.main()


if __name__ == "__main__":
    main()
