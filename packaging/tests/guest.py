"""A Debian system that QEMU boots without KVM or a network. Scripts reach it by a serial port."""

import base64
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from separate_root import install_debian

# Emulation makes Python some twenty times slower, and an installation compiles every module.
_PATIENCE_SECONDS = 1800
_PACKAGES = "python3,ca-certificates,systemd-sysv,dbus,udev,linux-image-cloud-amd64,cron,curl"
_KERNEL_OPTIONS = "root=/dev/vda rw console=ttyS0 mitigations=off systemd.hostname=guest"
# A script is one line of base64. Its answer is one line too: the exit status, then the output.
_SHELL = """\
stty raw -echo
echo "Taking scripts" >/dev/console
while read -r line; do
    echo "$line" | base64 -d >/run/script
    sh -e /run/script </dev/null >/run/output 2>&1
    echo "$? $(base64 -w0 /run/output)"
done
"""
_SHELL_UNIT = """\
[Unit]
After=multi-user.target

[Service]
ExecStart=/bin/sh /srv/shell
Environment=HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive
TTYPath=/dev/ttyS1
StandardInput=tty
IgnoreSIGPIPE=no
"""


class Guest:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "root"

    def create(self, files):
        """Makes the disk, with each of the files in /srv under the name that is its key."""
        install_debian(self.root, _PACKAGES)
        for name, path in files.items():
            shutil.copy(path, self.root / "srv" / name)
        (self.root / "etc/hostname").write_text("guest\n")
        (self.root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
        (self.root / "srv/shell").write_text(_SHELL)
        (self.root / "etc/systemd/system/test-shell.service").write_text(_SHELL_UNIT)
        subprocess.run(
            ["mke2fs", "-q", "-t", "ext4", "-d", self.root, self.folder / "disk", "3G"], check=True
        )

    @contextmanager
    def booted(self):
        """Boots the disk, waits until it takes scripts, and ends QEMU afterwards."""
        [kernel], [initrd] = self.root.glob("boot/vmlinuz-*"), self.root.glob("boot/initrd.img-*")
        console = self.folder / "console"
        console.touch()
        command = [
            "qemu-system-x86_64",
            *("-accel", "tcg", "-cpu", "max", "-m", "1536", "-nic", "none"),
            *("-nodefaults", "-display", "none", "-no-reboot"),
            *("-kernel", kernel, "-initrd", initrd),
            *("-append", f"{_KERNEL_OPTIONS} systemd.wants=test-shell.service"),
            *("-drive", f"file={self.folder}/disk,format=raw,if=virtio,cache=unsafe"),
            *("-serial", f"file:{console}"),
            *("-serial", f"unix:{self.folder}/shell,server=on,wait=off"),
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as qemu:
            try:
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while "Taking scripts" not in (said := console.read_text(errors="replace")):
                    assert qemu.poll() is None, said
                    assert time.monotonic() < deadline, said
                    time.sleep(1)
                yield
            finally:
                qemu.kill()

    def run(self, script):
        """Runs a shell script as root, which must succeed, and returns what it printed."""
        with socket.socket(socket.AF_UNIX) as port:
            port.settimeout(_PATIENCE_SECONDS)
            port.connect(str(self.folder / "shell"))
            port.sendall(base64.b64encode(script.encode()) + b"\n")
            with port.makefile() as answers:
                status, _, encoded = answers.readline().partition(" ")
        output = base64.b64decode(encoded).decode(errors="replace")
        assert status == "0", f"{script}\n{output}"
        return output

    def wait_until(self, condition):
        """Repeats a shell command until it succeeds, or fails with the end of the journal."""
        self.run(f"""
            deadline=$(($(date +%s) + 600))
            until {condition}; do
                [ $(date +%s) -lt $deadline ] || {{ journalctl --lines=40; exit 1; }}
                sleep 3
            done
        """)
