"""A private Postfix on loopback, which delivers only where a test tells it to."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.compat.support import free_port
from tests.support.programs import require_program

_MAIN = """\
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
mail_spool_directory = {folder}/mail
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = relay.example.org
mydestination = example.org
mynetworks = 127.0.0.1/32
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
default_transport = error:no outside transport
relay_transport = error:no outside transport
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
alias_maps =
alias_database =
forward_path =
biff = no
# Or it would refuse an unknown user at once, in place of bouncing the mail.
local_recipient_maps =
"""
MASTER = """\
127.0.0.1:{port} inet n - n - - smtpd
cleanup  unix       n - n -   0 cleanup
qmgr     unix       n - n 300 1 qmgr
rewrite  unix       - - n -   - trivial-rewrite
bounce   unix       - - n -   0 bounce
defer    unix       - - n -   0 bounce
trace    unix       - - n -   0 bounce
flush    unix       n - n -   0 flush
smtp     unix       - - n -   - smtp
local    unix       - n n -   - local
discard  unix       - - n -   - discard
error    unix       - - n -   - error
retry    unix       - - n -   - error
anvil    unix       - - n -   1 anvil
scache   unix       - - n -   1 scache
proxymap unix       - - n -   - proxymap
postlog  unix-dgram n - n -   1 postlogd
"""


class Postfix:
    """It is the final server of example.org, where nobody has a mailbox."""

    def __init__(self):
        self._postfix, self._postconf = require_program("postfix"), require_program("postconf")
        if os.geteuid():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("only root can start Postfix")
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="tidings-postfix-"))
        self.folder.chmod(0o755)  # Its daemons run as their own user.
        self._master = None

    @property
    def log(self):
        return path.read_text() if (path := self.folder / "log").exists() else ""

    def start(self, **settings):
        """Start it with these further lines of main.cf. It is up once `log` says so."""
        (self.folder / "queue").mkdir()
        (config := self.folder / "config").mkdir()
        more = "".join(f"{name} = {value}\n" for name, value in settings.items())
        main = _MAIN.format(folder=self.folder).splitlines(keepends=True)
        main = "".join(line for line in main if line.split()[0] not in settings) + more
        for name, text in ("main.cf", main), ("master.cf", MASTER.format(port=self.port)):
            (config / name).write_text(text)
            os.utime(config / name, (0, 0))  # It waits for a file that has only just been written.
        subprocess.run([self._postfix, "-c", config, "check"], check=True)  # It makes the queues.
        daemons = subprocess.check_output([self._postconf, "-c", config, "-h", "daemon_directory"])
        self._master = subprocess.Popen([Path(daemons.decode().strip(), "master"), "-c", config])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self._master:
            self._master.terminate()
            self._master.wait(30)
        print(self.log)
        shutil.rmtree(self.folder, ignore_errors=True)
