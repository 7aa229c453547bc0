"""The image and the compose file. `make test-container` runs this."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import pytest
from image import CHECKOUT, Container, Image

from daemon.testing.smtp import SmtpStandIn
from daemon.testing.telegram import TelegramStandIn
from tests.support.ntfy import NtfyStandIn

TOKEN = "the-token-in-the-secret-file"


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def service():
    command = ["docker-compose", "-f", CHECKOUT / "compose.yaml", "config", "--format=json"]
    return json.loads(subprocess.check_output(command))["services"]["tidings"]


@pytest.fixture(scope="module")
def image():
    with tempfile.TemporaryDirectory() as folder:
        image = Image(Path(folder))
        image.build()
        yield image


@pytest.fixture
def container(image, service, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = {"TIDINGS_SERVER__LISTEN": f"0.0.0.0:{free.getsockname()[1]}"}
    container = Container(image, tmp_path, service["environment"] | listen)
    container.add_secret("admin-token", TOKEN)
    return container


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def wait_until_healthy(container):
    wait_until(lambda: container.check_health().returncode == 0)


def call(container, method, path, token=TOKEN, **options):
    port = container.environment["TIDINGS_SERVER__LISTEN"].rpartition(":")[2]
    url, headers = f"http://127.0.0.1:{port}{path}", {"Authorization": f"Bearer {token}"}
    reply = httpx.request(method, url, headers=headers, trust_env=False, timeout=30, **options)
    return reply.raise_for_status().json()


def test_the_compose_file_fits_the_image(image, service):
    assert [each["target"] for each in service["volumes"]] == [*image.config["Volumes"]]
    assert [f"{each['target']}/tcp" for each in service["ports"]] == [*image.config["ExposedPorts"]]
    assert "TIDINGS_SERVER__LISTEN=0.0.0.0:8470" in image.config["Env"]


def test_it_is_not_root_and_keeps_its_data_over_a_clean_stop(container):
    for count in (1, 2):
        with container.running() as process:
            wait_until_healthy(container)
            assert "Uid:\t8470\t8470" in Path(f"/proc/{container.pid}/status").read_text()
            call(container, "POST", "/v1/events", json={"title": f"Number {count}"})
            assert call(container, "GET", "/v1/recipients/admin/inbox")["unread"] == count
            assert container.run("tidings", "status").returncode == 0
            os.kill(container.pid, signal.SIGTERM)
            assert process.wait(15) == 0
        assert container.check_health().returncode == 1


def test_sigterm_during_the_start_is_not_lost(container):
    with container.running() as process:
        # The handler comes before the imports that load this library.
        wait_until(lambda: "pydantic_core" in Path(f"/proc/{container.pid}/maps").read_text())
        os.kill(container.pid, signal.SIGTERM)
        assert process.wait(15) in (0, 128 + signal.SIGTERM)


def test_with_no_settings_it_makes_a_token_in_the_volume(container):
    container.environment = {k: v for k, v in container.environment.items() if "LISTEN" in k}
    with container.running():
        wait_until_healthy(container)
        token = container.run("cat", "/data/admin-token").stdout.strip()
        call(container, "POST", "/v1/events", token, json={"title": "Hello"})


async def test_variables_and_secret_files_are_enough_for_three_channels(container):
    async with (
        SmtpStandIn(login=("me", "the password")) as mail,
        TelegramStandIn() as telegram,
        NtfyStandIn() as ntfy,
    ):
        for name, stand_in in {"MAIL": mail, "TG": telegram, "PHONE": ntfy}.items():
            for key, value in stand_in.settings.items():
                variable = f"TIDINGS_CHANNELS__{name}__{key.upper()}"
                if key in ("password", "token"):
                    variable, value = f"{variable}__FILE", container.add_secret(name, value)
                container.environment[variable] = value
        del container.environment["TIDINGS_CHANNELS__PHONE__TO"]
        container.environment |= {
            "TIDINGS_SERVER__PUBLIC_URL": "https://tidings.example.org",
            "TIDINGS_RECIPIENTS__ADMIN__ADDRESSES__EMAIL": "me@example.org",
            "TIDINGS_RECIPIENTS__ADMIN__ADDRESSES__TELEGRAM": "1001",
            "TIDINGS_RECIPIENTS__ADMIN__ADDRESSES__NTFY": "my-topic",
        }
        with container.running():
            await asyncio.to_thread(wait_until_healthy, container)
            await asyncio.to_thread(call, container, "POST", "/v1/events", json={"title": "Hello"})
            await asyncio.to_thread(
                wait_until, lambda: mail.received and telegram.received and ntfy.received
            )
    assert mail.received[0].subject == "Hello"
    assert "https://tidings.example.org/" in mail.received[0].html
    assert telegram.received[0].chat_id == "1001"
    assert [each["topic"] for each in ntfy.received] == ["my-topic"]
