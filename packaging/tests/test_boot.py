"""The packages in dist/, under a booted systemd. `make test-boot` runs this.

The tests share one guest and run in order: each goes on from the state that the last one left.
They use curl where they can, since Python starts slowly under emulation.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from guest import Guest
from installation import BACKUP, CONFIG, DATABASE, TOKEN, old_database, old_events, package

from daemon.store.schema import migration_scripts

CURL = f'curl -sS --fail-with-body -H "Authorization: Bearer $(cat {TOKEN})"'
API = "http://127.0.0.1:8470/v1"
WEBHOOK = """
[channels.hook]
type = "webhook"
url = "http://localhost:9000/"
retry = { max = "10s" }
breaker = { max_cooldown = "15s" }

[[routes]]
types = ["hook.*"]
channels = ["hook"]
"""


def later_package(folder):
    """Builds the same files under a later version, uncompressed to spare the guest."""
    subprocess.run(["dpkg-deb", "--raw-extract", package("tidings"), folder / "later"], check=True)
    control = folder / "later/DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version:.*", r"\g<0>+1", control.read_text()))
    subprocess.run(["dpkg-deb", "-Znone", "--build", folder / "later"], check=True)
    return folder / "later.deb"


@pytest.fixture(scope="module")
def guest():
    with tempfile.TemporaryDirectory(prefix="tidings-boot-") as name:
        folder = Path(name)
        (folder / "old.db").write_bytes(old_database())
        files = {
            "tidings.deb": package("tidings"),
            "tidings-sendmail.deb": package("tidings-sendmail"),
            "later.deb": later_package(folder),
            "old.db": folder / "old.db",
            "webhook_receiver.py": Path(__file__).with_name("webhook_receiver.py"),
        }
        guest = Guest(folder)
        guest.create(files)
        with guest.booted():
            yield guest


def service(guest, name):
    """Returns a property of the service, as systemd has it."""
    return guest.run(f"systemctl show --value --property={name} tidings").strip()


def get(guest, path):
    return json.loads(guest.run(f"{CURL} '{API}/{path}'"))


def wait_for_restart(guest, old_pid):
    guest.wait_until(f"systemctl show -p MainPID --value tidings | grep -qvx -e 0 -e {old_pid}")
    guest.wait_until("systemctl is-active --quiet tidings")


def wait_for_event(guest, text):
    """Returns the one event that has the text, once it is there."""
    guest.wait_until(f"{CURL} {API}/events | grep -qF '{text}'")
    [event] = [item for item in get(guest, "events")["items"] if text in json.dumps(item)]
    return event


def schema_version(guest, command):
    """Returns `user_version` from the header of the SQLite file that the command prints."""
    return int(guest.run(f"{command} | od -An -j60 -N4 -tu4 --endian=big"))


def test_the_installation_returns_once_the_service_is_ready(guest):
    guest.run(f"""
        apt-get install -y /srv/tidings.deb /srv/tidings-sendmail.deb
        {CURL} {API}/status
    """)
    assert service(guest, "Type") == "notify"
    assert service(guest, "ActiveState") == "active"
    assert service(guest, "UnitFileState") == "enabled"
    assert service(guest, "NRestarts") == "0"
    guest.wait_until("systemctl status tidings | grep -q 'Status: .0 queued, 0 dead'")


def test_the_daemon_runs_in_its_sandbox(guest):
    pid = service(guest, "MainPID")
    assert guest.run(f"stat -c %U /proc/{pid}") == "tidings\n"
    status = guest.run(f"cat /proc/{pid}/status").splitlines()
    assert {"CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} <= set(status)
    assert guest.run(f"findmnt --task {pid} -no VFS-OPTIONS /").startswith("ro,")


@pytest.mark.parametrize(
    ("unit", "limit"), [("tidings.service", 1.2), ("tidings-failure@cron.service.service", 0.9)]
)
def test_the_hardening_score(guest, unit, limit):
    report = guest.run(f"systemd-analyze security {unit}")
    [score] = re.findall(r"Overall exposure level for \S+ ([\d.]+)", report)
    assert float(score) <= limit, report


def test_a_reload_applies_a_good_config_and_refuses_a_bad_one(guest):
    pid = service(guest, "MainPID")
    guest.run(f"echo '{WEBHOOK}' >>{CONFIG}; systemctl reload tidings")
    assert '"hook"' in guest.run(f"{CURL} {API}/channels")

    guest.run(f"""
        echo 'misspelt = true' >>{CONFIG}
        systemctl reload tidings && refused=no || refused=yes
        sed -i /^misspelt/d {CONFIG}
        [ $refused = yes ]
    """)
    guest.wait_until("journalctl --unit=tidings | grep -q misspelt")
    assert '"hook"' in guest.run(f"{CURL} {API}/channels")
    assert (service(guest, "ActiveState"), service(guest, "MainPID")) == ("active", pid)


def test_nothing_that_was_accepted_is_lost_to_kill_9(guest):
    pid, titles = service(guest, "MainPID"), {f"Event {number}" for number in range(1, 21)}
    # The receiver starts only after the kill, so every delivery is still to be made.
    guest.run(f"""
        for number in $(seq {len(titles)}); do
            {CURL} {API}/events -d '{{"type": "hook.test", "title": "Event '$number'"}}'
        done
        kill -9 {pid}
        touch /srv/received
        systemd-run python3 /srv/webhook_receiver.py
    """)
    wait_for_restart(guest, pid)
    guest.wait_until(f"[ $(sort -u /srv/received | wc -l) -ge {len(titles)} ]")
    received = guest.run("cat /srv/received").splitlines()
    assert {json.loads(line)["title"] for line in received} == titles


def test_a_failed_unit_is_reported_with_its_journal(guest):
    guest.run("""
        systemd-run --unit=backup -p OnFailure=tidings-failure@backup.service.service \
            sh -c 'echo The disk is full | tr a-z A-Z; sleep 2; exit 1'
    """)
    event = wait_for_event(guest, "backup.service failed on guest")
    assert (event["type"], event["priority"]) == ("systemd.unit.failed", "high")
    assert "THE DISK IS FULL" in get(guest, f"events/{event['id']}")["body"]


def test_the_watchdog_is_fed_and_restarts_a_daemon_that_hangs(guest):
    pid, fed = service(guest, "MainPID"), service(guest, "WatchdogTimestampMonotonic")
    guest.wait_until(
        f"[ $(systemctl show --value -p WatchdogTimestampMonotonic tidings) -gt {fed} ]"
    )
    assert "Watchdog timeout" not in guest.run("journalctl --unit=tidings")

    guest.run(f"kill -STOP {pid}")
    wait_for_restart(guest, pid)
    assert "Failed with result 'watchdog'" in guest.run("journalctl --unit=tidings")
    get(guest, "status")


def test_cron_mail_waits_while_the_daemon_is_stopped(guest):
    guest.run("systemctl stop tidings")
    assert (service(guest, "ActiveState"), service(guest, "Result")) == ("inactive", "success")
    guest.run("""
        useradd --create-home jobs
        echo '* * * * * jobs mkdir once 2>/dev/null && echo Report done' >/etc/cron.d/report
    """)
    guest.wait_until("ls /var/spool/tidings/*.mail")
    # No wait between the two: a start returns only once the daemon listens.
    guest.run(f"rm /etc/cron.d/report; systemctl start tidings; {CURL} {API}/status")
    assert wait_for_event(guest, "Report done")["type"] == "local"
    guest.wait_until("! ls /var/spool/tidings/*.mail")


def test_an_upgrade_restarts_the_service_and_migrates_a_database_of_8461e54(guest):
    # The old database arrives when the upgrade stops the service, as if that daemon had left it.
    swap = f"rm {DATABASE}*; cp /srv/old.db {DATABASE}"
    guest.run(f"""
        mkdir /run/systemd/system/tidings.service.d
        printf '[Service]\\nExecStopPost=/bin/sh -c "{swap}"\\n' \
            >/run/systemd/system/tidings.service.d/old-database.conf
        systemctl daemon-reload
    """)
    pid, settings = service(guest, "MainPID"), guest.run(f"cat {CONFIG} {TOKEN}")
    guest.run(f"apt-get install -y /srv/later.deb; {CURL} {API}/status")
    guest.run("rm -r /run/systemd/system/tidings.service.d; systemctl daemon-reload")
    assert service(guest, "MainPID") not in ("0", pid)
    assert guest.run(f"cat {CONFIG} {TOKEN}") == settings

    for name in ("Scheduled", "Queued", "Retry"):
        assert get(guest, f"events/{old_events()[name]['id']}")["title"] == name
    assert schema_version(guest, f"tar -xzOf {BACKUP} tidings.db") == 1
    # A stop moves the write-ahead log into the file.
    guest.run("systemctl stop tidings")
    assert schema_version(guest, f"cat {DATABASE}") == len(migration_scripts())
