"""A Debian root in which to install the packages. Its commands have no network but loopback.

No systemd is booted. A stand-in records what `systemctl` is asked to start and stop, and the tests
run the unit's command themselves.
"""

import platform
import re
import subprocess
import time
from contextlib import contextmanager

_PACKAGES = "python3,ca-certificates,systemd,iproute2,cron,postfix,man-db,zsh,fish"
_ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
}
_SYSTEMCTL = """\
#!/bin/sh
case " $* " in
*" start "* | *" stop "* | *" restart "*) echo "$*" >>/run/systemctl.log ;;
*" daemon-reload "*) ;;
*" is-active "*) exit 3 ;;
*) SYSTEMD_OFFLINE=1 exec /usr/bin/systemctl "$@" ;;
esac
"""
_NO_POSTFIX_CONFIG = "postfix postfix/main_mailer_type select No configuration"


def install_debian(folder, packages, *options):
    """Installs this machine's Debian release, which the packages were built for."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    command = ["mmdebstrap", "--variant=apt", f"--include={packages}", *options, release, folder]
    subprocess.run(command, check=True)


class SeparateRoot:
    def __init__(self, folder):
        self.folder = folder

    def create(self):
        """Installs Debian, with the stand-in for `systemctl`."""
        preseed = f'echo {_NO_POSTFIX_CONFIG} | chroot "$1" debconf-set-selections'
        install_debian(self.folder, _PACKAGES, f"--essential-hook={preseed}")
        self.path("/run/systemd/system").mkdir(parents=True, exist_ok=True)
        self.path("/usr/sbin/systemctl").write_text(_SYSTEMCTL)
        self.path("/usr/sbin/systemctl").chmod(0o755)

    def path(self, name):
        return self.folder / name.lstrip("/")

    def run(self, script):
        """Runs a shell script, which must succeed, and returns what it printed."""
        with self.running(script) as process:
            output, _ = process.communicate(timeout=300)
        assert process.returncode == 0, output
        return output

    @contextmanager
    def running(self, script):
        """Runs a script in namespaces of its own, so that no mount or process outlasts it."""
        namespaces = ["--net", "--pid", "--kill-child", f"--mount-proc={self.path('/proc')}"]
        shell = ["sh", "-ec", f"ip link set lo up\n{script}"]
        with subprocess.Popen(
            ["unshare", *namespaces, "chroot", self.folder, *shell],
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def take_service_actions(self):
        """Returns what `systemctl` was asked to do with the service since the last call."""
        log = self.path("/run/systemctl.log")
        actions = re.findall(r"(\w+) tidings\.service", log.read_text() if log.exists() else "")
        log.unlink(missing_ok=True)
        return actions

    @contextmanager
    def daemon(self):
        """Runs the installed unit's command as its user, with its folders and credential."""
        unit = self.path("/usr/lib/systemd/system/tidings.service").read_text()
        [command] = re.findall(r"(?m)^ExecStart=(.*)", unit)
        script = f"""
            export STATE_DIRECTORY=/var/lib/tidings RUNTIME_DIRECTORY=/run/tidings
            export CREDENTIALS_DIRECTORY=/run/credentials/tidings.service HOME=/var/lib/tidings
            install -d -o tidings -g tidings -m 700 \
                $STATE_DIRECTORY $RUNTIME_DIRECTORY $CREDENTIALS_DIRECTORY
            install -o tidings -m 400 /etc/tidings/secrets/admin-token $CREDENTIALS_DIRECTORY
            umask 077
            setpriv --reuid tidings --regid tidings --init-groups {command}
        """
        socket = self.path("/run/tidings/control.sock")
        with self.running(script) as process:
            try:
                wait_until(lambda: socket.exists() or process.poll() is not None)
                assert process.poll() is None, process.stdout.read()
                yield
            finally:
                socket.unlink(missing_ok=True)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)
