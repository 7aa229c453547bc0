"""The packages in dist/, from installation to purge. `make test-deb` runs this.

The tests share one root and run in order: each goes on from the state that the last one left.
"""

import re
import shutil
import sqlite3
import subprocess
import tarfile
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from installation import (
    BACKUP,
    CHECKOUT,
    CONFIG,
    DATABASE,
    TOKEN,
    old_database,
    old_events,
    package,
)
from separate_root import SeparateRoot, wait_until

from daemon.store.schema import migration_scripts

KEPT = ("/etc/tidings", "/var/lib/tidings", "/var/spool/tidings")
COMPLETE = {
    "bash": """bash -c '. /usr/share/bash-completion/completions/tidings
        read -ra COMP_WORDS <<<"$0"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _tidings tidings "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'""",
    "zsh": """zsh -c 'words=(${=0}); CURRENT=$#words; PREFIX=$words[-1]
        compadd() { shift; print -- ${(M)@:#$PREFIX*} }
        autoload _tidings; _tidings'""",
    "fish": """fish -c 'complete -C $argv[1]'""",
}


@pytest.fixture(scope="module")
def root():
    with tempfile.TemporaryDirectory(prefix="tidings-root-") as folder:
        root = SeparateRoot(Path(folder))
        root.create()
        for name in ("tidings", "tidings-sendmail"):
            shutil.copy(package(name), root.path(f"/srv/{name}.deb"))
        yield root


def history(root):
    return root.run("tidings events list --json")


def schema_version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def upgrade(root, suffix):
    """Installs the same files under a later version."""
    root.run(f"""
        [ -d /srv/later ] || dpkg-deb --raw-extract /srv/tidings.deb /srv/later
        sed -i '/^Version:/s/$/{suffix}/' /srv/later/DEBIAN/control
        dpkg-deb -Znone --build /srv/later /srv/later.deb
        apt-get install -y /srv/later.deb
    """)


def test_it_installs_without_network_or_pip_and_starts_the_service(root):
    root.run("! python3 -m pip --version")
    assert f"Wrote {CONFIG}" in root.run("apt-get install -y /srv/tidings.deb")
    assert root.take_service_actions() == ["start"]
    assert root.run("systemctl is-enabled tidings") == "enabled\n"
    assert root.run(f"stat -c '%a %U' {CONFIG} {TOKEN} /var/spool/tidings").splitlines() == [
        "644 root",
        "600 root",
        "3733 tidings",
    ]
    assert "# [channels.mail]" in root.path(CONFIG).read_text()
    units = "tidings.service tidings-failure@cron.service.service"
    assert root.run(f"systemd-analyze verify --recursive-errors=no {units}") == ""


def test_it_has_the_projects_version_and_the_pinned_libraries(root):
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    assert root.run("tidings --version") == f"tidings {version}\n"
    assert root.run("readlink -f /usr/lib/tidings/bin/python3").startswith("/usr/bin/python3")
    pins = re.sub("[-_]", "_", (CHECKOUT / "constraints.txt").read_text().lower()).split()
    folders = root.path("/usr/lib/tidings").glob("lib/*/site-packages/*.dist-info")
    installed = {folder.stem.lower().replace("-", "==") for folder in folders}
    assert installed - set(pins) == {f"tidings=={version}"}
    root.run("/usr/lib/tidings/bin/python3 -c 'import apprise, psycopg'")


def test_it_has_no_path_of_the_build(root):
    patterns = f"-e {CHECKOUT} -e /source/debian/ -e /tmp/pip- -e /opt/tidings/bin"
    places = "/usr/lib/tidings /usr/bin/tidings* /usr/lib/systemd/system/tidings*"
    assert root.run(f"grep -rlF {patterns} {places} || true") == ""


def test_a_first_notification_is_delivered(root):
    with root.daemon():
        assert "inbox" in root.run("tidings send --wait Hello")
        assert "http://127.0.0.1:8470/" in root.run("tidings login admin")


def test_a_plugin_is_found_under_usr_local(root):
    root.run("mkdir /usr/local/lib/tidings; touch /usr/local/lib/tidings/a_plugin.py")
    root.run("/usr/lib/tidings/bin/python3 -I -c 'import a_plugin'")


def test_each_command_has_a_manual_page(root):
    commands = re.findall(r"(?m)^  (\w+)  ", root.run("tidings --help").split("Commands:")[1])
    root.run(f"man -w tidings {' '.join(f'tidings-{name}' for name in commands)}")
    assert "--role" in root.run("man tidings-keys-new")
    assert "-f SENDER" in root.run("man tidings-sendmail")


@pytest.mark.parametrize("shell", COMPLETE)
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("tidings sen", ["send", "sendmail"]),
        ("tidings --json keys n", ["new"]),
        ("tidings keys new --ro", ["--role"]),
        ("tidings send --priority h", ["high"]),
    ],
)
def test_the_shells_complete(root, shell, line, offered):
    assert root.run(f"{COMPLETE[shell]} '{line}'").split() == offered


def test_the_sendmail_package_displaces_postfix(root):
    assert "Removing postfix" in root.run("apt-get install -y /srv/tidings-sendmail.deb")
    root.run("newaliases; man -w sendmail newaliases; test -x /usr/lib/sendmail")


def test_cron_mail_arrives_whether_or_not_the_daemon_runs(root):
    root.run("useradd --create-home jobs")
    root.path("/etc/cron.d/report").write_text("@reboot jobs echo Report done\n")
    with root.running("cron -f"):
        wait_until(lambda: list(root.path("/var/spool/tidings").glob("*.mail")))
    with root.daemon():
        wait_until(lambda: "Report done" in history(root))
        root.run("echo From a user | runuser -u jobs -- sendmail root")
        root.run("echo From root | sendmail root")
        wait_until(lambda: "From a user" in history(root))
        assert "From root" in history(root)


def test_an_upgrade_keeps_config_and_data_and_restarts_the_service(root):
    root.run(f"tidings keys new backups --append {CONFIG}")
    before = root.run(f"cat {CONFIG} {TOKEN}")
    upgrade(root, "+1")
    assert root.take_service_actions() == ["stop", "start"]
    assert root.run(f"cat {CONFIG} {TOKEN}") == before
    with root.daemon():
        assert "Hello" in history(root)
    assert not root.path(BACKUP).exists()


def test_an_upgrade_backs_up_a_database_of_the_first_release_and_migrates_it(root, tmp_path):
    root.run(f"rm {DATABASE}*; install -o tidings -g tidings -m 600 /dev/null {DATABASE}")
    root.path(DATABASE).write_bytes(old_database())
    upgrade(root, "+2")
    with root.daemon():
        assert "Scheduled" in root.run(f"tidings events show {old_events()['Scheduled']['id']}")
    with tarfile.open(root.path(BACKUP)) as archive:
        (tmp_path / "old.db").write_bytes(archive.extractfile("tidings.db").read())
    assert schema_version(tmp_path / "old.db") == 1
    root.run(f"tidings restore {BACKUP} --state-dir /var/lib/tidings --force")
    assert schema_version(root.path(DATABASE)) == len(migration_scripts())


def test_removal_stops_the_service_and_keeps_the_data(root):
    root.take_service_actions()
    before = root.run(f"sha256sum {CONFIG} {TOKEN} {DATABASE}")
    assert "Keeping /etc/tidings" in root.run("apt-get remove -y tidings")
    assert root.take_service_actions() == ["stop"]
    root.run("test ! -e /usr/lib/tidings; test ! -L /usr/sbin/sendmail")

    root.run("apt-get install -y /srv/tidings.deb")
    assert root.take_service_actions()[-1] == "start"
    assert root.run(f"sha256sum {CONFIG} {TOKEN} {DATABASE}") == before


def test_purge_says_what_it_deletes(root):
    said = root.run("apt-get purge -y tidings")
    for folder in KEPT:
        assert f"Deleting {folder}: " in said
        assert not root.path(folder).exists()
    assert root.run("find /etc /usr/bin /usr/lib /usr/share -name '*tidings*'") == ""


def test_lintian_reports_no_error_that_is_not_explained():
    packages = [package("tidings"), package("tidings-sendmail")]
    ended = subprocess.run(["lintian", *packages], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
