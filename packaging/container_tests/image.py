"""Builds the image with buildah, and runs it without a container engine or a registry.

A command runs as compose.yaml has it: as process 1 and the image's user, on a read-only root,
without capabilities. It shares this machine's network, where the providers' stand-ins listen.
"""

import json
import os
import platform
import signal
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
_START = """
root=$1 volume=$2 secrets=$3 user=$4 workdir=$5; shift 5
mount --bind "$root" "$root"
mount -o remount,bind,ro "$root"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
mount --bind "$volume" "$root/data"
mount --bind "$secrets" "$root/run/secrets"
exec chroot "$root" setpriv --reuid "${user%:*}" --regid "${user#*:}" --clear-groups \
    --bounding-set -all --no-new-privs env -i -C "$workdir" "$@"
"""


class Image:
    def __init__(self, folder):
        self.folder = folder

    def build(self):
        """Builds on Debian, or on the root file system in the archive that BASE_TAR names."""
        base = self._buildah("from", "scratch")
        self._buildah("add", base, os.environ.get("BASE_TAR") or self._debian(), "/")
        self._buildah("commit", "--rm", base, "base")
        # So that pip trusts what this machine trusts.
        authorities = f"{ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt"
        self._buildah(
            *("build", "--isolation=chroot", "--format=docker", "--pull-never", "--tag=tidings"),
            *("--build-arg=BASE=base", f"--volume={authorities}:ro", CHECKOUT),
        )
        self.config = json.loads(self._buildah("inspect", "tidings"))["Docker"]["config"]
        self.root = Path(self._buildah("mount", self._buildah("from", "--pull-never", "tidings")))
        (self.root / "run/secrets").mkdir(exist_ok=True)

    def _debian(self):
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        options = ["--variant=apt", "--include=python3-venv,ca-certificates"]
        subprocess.run(["mmdebstrap", *options, release, self.folder / "base.tar"], check=True)
        return self.folder / "base.tar"

    def _buildah(self, *arguments):
        storage = [f"--root={self.folder}/storage", f"--runroot={self.folder}/run"]
        command = ["buildah", *storage, "--storage-driver=vfs", *arguments]
        return subprocess.check_output(command, text=True).strip()


class Container:
    def __init__(self, image, folder, environment):
        self.image, self.environment = image, environment
        self.volume, self.secrets = folder / "volume", folder / "secrets"
        # As an engine fills a new named volume.
        subprocess.run(["cp", "-a", image.root / "data", self.volume], check=True)
        self.secrets.mkdir()
        self.secrets.chmod(0o755)

    def add_secret(self, name, text):
        (self.secrets / name).write_text(f"{text}\n")
        (self.secrets / name).chmod(0o644)
        return f"/run/secrets/{name}"

    def run(self, *command):
        return subprocess.run(self._command(command), capture_output=True, text=True, timeout=60)

    def check_health(self):
        return self.run(*self.image.config["Healthcheck"]["Test"][1:])

    @contextmanager
    def running(self):
        """Starts the image's own command, and yields the process that waits for it."""
        command = self._command(self.image.config["Entrypoint"] + self.image.config["Cmd"])
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
            children = ["pgrep", "--parent", str(process.pid)]
            while not (found := subprocess.run(children, capture_output=True).stdout):
                assert process.poll() is None
                time.sleep(0.01)
            self.pid = int(found)
            try:
                yield process
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.kill(self.pid, signal.SIGKILL)

    def _command(self, command):
        config = self.image.config
        return [
            *("unshare", "--mount", "--pid", "--fork", "sh", "-ec", _START, "sh"),
            *(self.image.root, self.volume, self.secrets, config["User"], config["WorkingDir"]),
            *config["Env"],
            *(f"{name}={value}" for name, value in self.environment.items()),
            *command,
        ]
