import socket
import subprocess
import sys
from importlib.metadata import version

import pytest

from daemon.testing.telegram import TelegramStandIn
from tests.support.site import ADMIN_TOKEN, Site


async def test_options_work_before_between_and_after_the_commands(daemon, tidings, monkeypatch):
    monkeypatch.setenv("TIDINGS_TOKEN", "a-wrong-token")
    event_id = await daemon.send("Hi")
    for place in range(3):
        line = ["events", "list"]
        line[place:place] = ["--url", daemon.url, "--token", ADMIN_TOKEN, "--json"]
        assert (await tidings(*line)).json["items"][0]["id"] == event_id


async def test_the_command_line_beats_the_environment(daemon, site, tidings, monkeypatch):
    async def publisher(*options):
        sent = await tidings("send", "Hi", "--json", *options)
        return (await daemon.get(f"/v1/events/{sent.json['id']}"))["publisher"]

    monkeypatch.setenv("TIDINGS_URL", daemon.url)
    monkeypatch.setenv("TIDINGS_TOKEN", ADMIN_TOKEN)
    assert await publisher() == "admin"
    assert await publisher("--socket", site.state_dir / "control.sock") == "(control socket)"


async def test_tenant_picks_a_tenant(daemon, tidings):
    await tidings("--tenant", "nörd", "send", "Theirs")
    await tidings("send", "Ours")
    listed = await tidings("events", "list", "--tenant", "nörd", "--json")
    assert [(e["tenant"], e["body"]) for e in listed.json["items"]] == [("nörd", "Theirs")]


async def test_a_url_may_have_a_path_prefix(site, tidings):
    async with site.run(server={"public_url": "https://example.org/notify"}) as daemon:
        ended = await tidings("status", "--url", f"{daemon.url}/notify/", "--token", ADMIN_TOKEN)
    assert "at https://example.org/notify" in ended.out


@pytest.mark.parametrize(
    ("folder", "spoil"),
    [
        ("xdg/tidings", lambda path: path.write_text("[server]\nstate_dir = 7")),
        ("run", lambda path: path.write_text("[")),
    ],
)
async def test_a_daemon_in_a_default_folder_is_found_while_its_config_is_broken(
    site, tidings, folder, spoil
):
    async with site.run(server={"state_dir": folder}):
        spoil(site.path)
        ended = await tidings("reload", "--config", site.path, "--json")
    assert ended.status == 1
    assert str(site.path) in ended.json["problems"][0]


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("[a"), lambda path: path.unlink()])
async def test_an_unreadable_config_is_named_and_so_is_the_socket_option(site, tidings, spoil):
    async with site.run():
        spoil(site.path)
        line = (await tidings("status", "--config", site.path)).complaint(3)
        assert str(site.path) in line
        assert "give --socket" in line
        assert (await tidings("status", "--socket", site.state_dir / "control.sock")).status == 0


async def test_the_runtime_folder_is_looked_in(site, tidings, tmp_path, monkeypatch):
    (runtime := tmp_path / "runtime").mkdir()
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(runtime))
    async with site.run():
        for options in ([], ["--config", site.path]):
            assert (await tidings("status", "--json", *options)).json["config"] == str(site.path)


async def test_a_state_folder_may_be_too_deep_for_a_socket_address(site, tidings):
    async with site.run(server={"state_dir": "deep" * 40}):
        assert (await tidings("status", "--config", site.path)).status == 0
    assert "no answer" in (await tidings("status", "--socket", "gone" * 40 + "/s")).complaint(3)


async def test_a_stale_socket_is_passed_over(site, tidings, tmp_path):
    (folder := tmp_path / "xdg/tidings").mkdir(parents=True)
    (folder / "control.sock").touch()
    assert "no answer from" in (await tidings("status")).complaint(3)
    async with site.run(server={"state_dir": "run"}):
        assert (await tidings("status")).status == 0


async def test_another_configs_daemon_is_never_taken_instead(site, tidings, tmp_path):
    (tmp_path / "other").mkdir()
    (other := Site(tmp_path / "other")).configure()
    async with site.run(server={"state_dir": "run"}) as daemon:
        ended = await tidings("send", "Hi", "--config", other.path)
        assert f"no daemon is running {other.path}" in ended.complaint(3)
        assert (await daemon.get("/v1/events"))["items"] == []


async def test_without_a_daemon_it_says_where_it_looked(tidings, tmp_path):
    ended = await tidings("status", "--json")
    assert str(tmp_path / "xdg/tidings") in ended.complaint(3)
    assert ended.json == {"ok": False, "error": ended.err.removeprefix("tidings: ").strip()}


async def test_a_closed_port_and_another_service_are_named(tidings):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        assert "Connection refused" in (await tidings("status", "--url", url)).complaint(3)
    async with TelegramStandIn() as other:
        assert "not as Tidings" in (await tidings("status", "--url", other.url)).complaint(3)


async def test_no_error_repeats_a_token(daemon, tidings):
    for options, status in [
        (["--url", daemon.url, "--token", "hunter2"], 1),
        (["--url", daemon.url, "--token", "hunter2\nx"], 2),
        (["--url", daemon.url.replace("//", "//me:hunter2@")], 2),
        (["--url", "hunter2"], 2),
        (["--token", "hunter2"], 2),
    ]:
        assert "hunter2" not in (await tidings("status", *options)).complaint(status)


async def test_version(tidings):
    assert await tidings("--version") == (0, f"tidings {version('tidings')}\n", "")


async def test_serve_takes_its_config_before_the_command_too(tmp_path):
    line = [sys.executable, "-m", "daemon", "--config", tmp_path / "gone.toml", "serve"]
    ended = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 78
    assert "gone.toml: cannot be read" in ended.stderr


def test_the_commands_add_nothing_heavy_to_the_daemon():
    code = "import sys, daemon.cli.root, daemon.cli.serve; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"rich", "httpx", "aiohttp", "pydantic", "daemon.testing"} & set(loaded)
