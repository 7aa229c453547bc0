import gc
import os
import shutil
import time

import pytest
from hypothesis import HealthCheck, settings

from daemon.ops.state_dir import DATABASE
from daemon.store.sqlite_file import connect_writer
from tests.support.postgres import Postgres
from tests.support.scripted import PROVIDERS
from tests.support.site import Site

ON_BOTH_STORES = {
    *("alerts", "api", "applications", "attachments", "inbox", "ops"),
    *("questions", "queue", "routing", "timing", "upgrade"),
    "bounces",
}

# `make test` leaves out what is marked `slow`. These rules mark most such tests.
SLOW_FIXTURES = {"postgres", "postfix", "browser"}
SLOW_PATHS = (
    "tests/alerts/test_heartbeats.py",
    "tests/alerts/test_life.py",
    "tests/alerts/test_mutes.py",
    "tests/alerts/test_updates.py",
    "tests/api/test_access.py",
    "tests/api/test_fast_path.py::test_an_idle_connection",
    "tests/api/test_openapi.py",
    "tests/api/test_people_files.py",
    "tests/applications/",
    "tests/attachments/test_channels.py",
    "tests/attachments/test_keeping.py",
    "tests/bounces/test_listener.py",
    "tests/bounces/test_rules.py",
    "tests/catalog/test_languages.py::test_langcodes_is_not_loaded",
    "tests/channels/test_plugin_api.py::test_a_daemon_that_only_sends_mail",
    "tests/channels/test_proxy.py",
    "tests/channels/test_suite.py::test_in_a_bare_project",
    "tests/channels/test_suite_compatibility.py",
    "tests/channels/test_suite_mistakes.py",
    "tests/cli/test_asking.py",
    "tests/cli/test_demo.py",
    "tests/cli/test_imports.py",
    "tests/cli/test_init_questions.py",
    "tests/cli/test_jobs.py",
    "tests/cli/test_manual.py",
    "tests/cli/test_operating.py",
    "tests/cli/test_publish_key.py",
    "tests/cli/test_reaching.py",
    "tests/cli/test_restore.py",
    "tests/cli/test_send.py",
    "tests/cluster/test_outages.py",
    "tests/compat/test_alerts.py",
    "tests/compat/test_commands.py",
    "tests/compat/test_devices.py",
    "tests/compat/test_files.py",
    "tests/compat/test_odd_clients.py",
    "tests/compat/test_real_senders.py",
    "tests/compat/test_shared.py",
    "tests/compat/test_spool.py",
    "tests/config/test_host_timezone.py::test_a_zone_without_a_name",
    "tests/fuzz/",
    "tests/inbox/test_erasure.py::test_none_of_their_bytes",
    "tests/inbox/test_properties.py",
    "tests/ops/test_backlog.py",
    "tests/ops/test_config_slips.py",
    "tests/ops/test_health.py::test_damage_that_is_found_later",
    "tests/ops/test_monitoring.py::test_the_file_stops_growing",
    "tests/ops/test_operator_notices.py",
    "tests/ops/test_reload.py",
    "tests/ops/test_watching.py",
    "tests/process/",
    "tests/proxy/",
    "tests/questions/test_answering.py",
    "tests/questions/test_channels.py",
    "tests/questions/test_copies.py",
    "tests/questions/test_updates.py",
    "tests/queue/test_bad_rows.py",
    "tests/queue/test_consent.py",
    "tests/queue/test_denials.py",
    "tests/queue/test_expiry.py",
    "tests/queue/test_mending.py",
    "tests/queue/test_moving.py",
    "tests/queue/test_random_history.py",
    "tests/routing/test_large_audiences.py::test_a_large_audience_is_expanded_exactly_once",
    "tests/routing/test_people.py",
    "tests/routing/test_right_people.py",
    "tests/routing/test_scheduling.py",
    "tests/routing/test_sorting.py",
    "tests/routing/test_steps.py",
    "tests/timing/test_digest_and_pause.py",
    "tests/timing/test_escalation.py",
    "tests/timing/test_fallback.py",
    "tests/timing/test_wall_clock.py::test_a_hold_ends_at_the_first_minute",
    "tests/upgrade/",
    "tests/web/test_sign_in.py",
)
SLOW_CALLS = {"require_program", "run_mailpit", "run_ntfy", "spawn", "DaemonProcess"}
"""Names that, in a test's own body, mean an outside program or a real daemon process."""
QUICK_SAMPLE = {
    "test_a_second_daemon_on_the_same_state_is_refused",
    "test_sighup_reloads",
    "test_a_providers_echo_is_kept_out_of_history_and_logs",
    "test_each_entry_is_posted_signed_in_order_and_as_a_poll_gives_it",
    "test_its_own_channel_takes_the_place_of_the_shared_one",
    "test_whoever_is_in_the_group_when_it_is_due_gets_it_once",
    "test_a_bad_address_marks_the_delivery_falls_back_and_gets_no_more_mail",
    "test_a_stranger_can_send_a_report_to_the_return_path_and_nothing_else",
}
"""Tests of slow kinds that `make test` runs all the same, on SQLite."""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile(
    "long",
    derandomize=False,
    deadline=None,
    database=None,
    max_examples=200,
    stateful_step_count=100,
    print_blob=True,
    suppress_health_check=[HealthCheck.too_slow],
)


def pytest_configure(config):
    os.environ["TZ"] = "UTC"  # The default zone is the host's.
    time.tzset()
    settings.load_profile(config.getoption("--hypothesis-profile") or "seeded")


def pytest_generate_tests(metafunc):
    is_behavioural = metafunc.definition.path.parent.name in ON_BOTH_STORES
    is_about_one = metafunc.definition.get_closest_marker("sqlite_only")
    if "store" in metafunc.fixturenames and is_behavioural and not is_about_one:
        metafunc.parametrize("store", ["sqlite", "postgresql"])


def pytest_itemcollected(item):
    if is_slow(item):
        item.add_marker(pytest.mark.slow)


def is_slow(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if parameters.get("store") == "postgresql" or SLOW_FIXTURES.intersection(item.fixturenames):
        return True
    if parameters.get("size") == "largest":  # the channel suite's file of 15 MiB
        return True
    if item.originalname in QUICK_SAMPLE:
        return False
    names = item.function.__code__.co_names
    return item.nodeid.startswith(SLOW_PATHS) or not SLOW_CALLS.isdisjoint(names)


def pytest_collection_finish():
    # Modules and collected tests live to the end, so the collector need not keep scanning them.
    gc.freeze()


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
def store():
    return "sqlite"


@pytest.fixture(scope="session")
def postgres():
    with Postgres(durable=False) as server:
        yield server


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """An SQLite file that has been through every migration."""
    path = tmp_path_factory.mktemp("empty") / DATABASE
    connect_writer(path).close()
    return path


class MigratedSite(Site):
    """Starts its first in-process daemon on a copy of an empty database.

    Running the migrations would take longer than most tests do. `spawn` still runs them.
    """

    def __init__(self, folder, empty_database):
        super().__init__(folder)
        self._empty_database = empty_database

    def run(self, **tables):
        if not self.database and not self.state_dir.exists():
            self.state_dir.mkdir(mode=0o700)
            shutil.copy(self._empty_database, self.state_dir)
        return super().run(**tables)


@pytest.fixture
def site(tmp_path, store, request):
    if store == "postgresql":
        return Site(tmp_path, request.getfixturevalue("postgres").new_url())
    return MigratedSite(tmp_path, request.getfixturevalue("empty_database"))


@pytest.fixture(autouse=True)
def providers():
    """What is behind each `scripted` channel, by its id."""
    PROVIDERS.clear()
    return PROVIDERS


@pytest.fixture(autouse=True)
def no_secrets_of_earlier_tests(monkeypatch):
    """They are remembered for the life of the process, and would be blanked out of messages."""
    monkeypatch.setattr("daemon.config.redaction._secrets", ())
