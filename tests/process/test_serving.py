"""The real `tidings serve`, from a request to the providers."""

import asyncio
import json
import re
import signal
import socket

import pytest

from daemon.testing.faults import Fault
from daemon.testing.process import DaemonProcess
from tests.support.mailpit import run_mailpit
from tests.support.programs import require_program
from tests.support.site import ADMIN_TOKEN, Api, bearer, eventually


async def shell(command):
    process = await asyncio.create_subprocess_shell(command, stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0].decode()


async def test_a_curl_request_arrives_on_all_three_channels(site, world):
    curl = require_program("curl")
    event = {
        "type": "job",
        "title": "Sauvegarde réussie 😀",
        "body": "**42** files",
        "format": "markdown",
    }
    async with site.spawn(**world.config) as api:
        key = (await api.get("/v1/push-key"))["public_key"]
        await api.post("/v1/recipients/ana/push-subscriptions", world.push.subscribe(key))
        reply = await shell(
            f"{curl} -s --noproxy '*' -H 'Authorization: Bearer {ADMIN_TOKEN}' "
            f"-d '{json.dumps(event, ensure_ascii=False)}' {api.url}/v1/events"
        )

        async def is_recorded():
            return len(await api.deliveries(json.loads(reply)["id"], status="sent")) == 4

        await eventually(is_recorded)
    [mail], [chat], [push] = world.mail.received, world.tg.received, world.push.received
    assert (mail.subject, mail.text.strip()) == (event["title"], "42 files")
    assert "<strong>42</strong>" in mail.html
    assert [chat.words(entity) for entity in chat.entities] == [event["title"], "42"]
    assert (push.payload["title"], push.payload["body"]) == (event["title"], "42 files")


async def test_a_mail_goes_through_a_real_server_over_tls_with_a_login(site, tmp_path):
    with run_mailpit(tmp_path) as mailpit:
        channels = {"mail": mailpit.settings | {"to": ["ops@example.org"]}}
        async with site.spawn(channels=channels) as api:
            await api.publish("Grüße", body="as *written*", channels=["mail"])
            [mail] = await eventually(mailpit.messages)
    assert (mail["Subject"], mail["Text"].strip()) == ("Grüße", "as *written*")


async def test_with_no_config_the_printed_curl_line_fills_the_inbox(tmp_path):
    require_program("curl")
    env = {"XDG_STATE_HOME": str(tmp_path / "my state"), "TIDINGS_SERVER__LISTEN": "127.0.0.1:0"}
    token_file, tokens = tmp_path / "my state/tidings/admin-token", set()
    for count in (1, 2):
        async with DaemonProcess(None, env) as daemon, (api := Api(daemon.url)).http:
            [line] = await eventually(lambda: [each for each in daemon.log if "curl" in each])
            await shell(f"{line} -s --noproxy '*'")
            tokens.add(token := token_file.read_text().strip())
            assert (await api.get("/v1/recipients/admin/inbox", headers=bearer(token)))[
                "unread"
            ] == count
        assert token not in "".join(daemon.log)
    assert (len(tokens), token_file.stat().st_mode & 0o777) == (1, 0o600)


async def test_a_second_daemon_on_the_same_state_is_refused(site):
    async with site.spawn() as api:
        with pytest.raises(RuntimeError, match="another Tidings daemon is already using"):
            await DaemonProcess(site.path).start()
        assert (site.state_dir / "control.sock").stat().st_mode & 0o777 == 0o600
        assert await api.publish("still here")


@pytest.mark.parametrize("fault", ["config", "port"])
async def test_a_failed_start_is_one_line_that_names_the_key(site, fault):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = "nonsense" if fault == "config" else f"127.0.0.1:{taken.getsockname()[1]}"
        site.configure(server={"listen": listen})
        daemon = DaemonProcess(site.path)
        with pytest.raises(RuntimeError):
            await daemon.start()
    [line] = daemon.log
    assert "server.listen: " in line
    assert await daemon.stop() == (78 if fault == "config" else 1)


async def test_sigterm_refuses_new_events_and_ends_in_time_with_a_provider_hanging(site, world):
    world.tg.fault = Fault.HANG
    async with site.spawn(**world.config, server={"shutdown_timeout": "2s"}) as api:
        await api.publish("Hello", type="job")
        await world.tg.wait_for(calls=1)
        api.process.send_signal(signal.SIGTERM)
        await eventually(lambda: "shutting down" in api.process.log[-1])
        assert (await api.http.post("/v1/events", json={"title": "late"})).status_code == 503
        assert await asyncio.wait_for(api.process.stop(), 20) == 0
    world.tg.fault = None
    async with site.spawn():
        await world.tg.wait_for(messages=1)
    assert len(world.mail.received) == 1


@pytest.mark.parametrize("log_format", ["text", "json"])
async def test_no_secret_reaches_a_log_a_stored_error_or_a_reply(site, world, log_format):
    subscription = world.push.subscribe()
    secrets = [
        world.tg.token,
        ADMIN_TOKEN,
        "smtp-pass-phrase",
        subscription["endpoint"].split("/")[-1],
    ]
    world.config["channels"]["mail"] |= {"username": "tidings", "password": "smtp-pass-phrase"}
    world.tg.answer_next_raw(502, f"<html>no route to /bot{world.tg.token}/sendMessage</html>")
    world.push.answer_next(500, f"cannot serve {subscription['endpoint']}")
    server = {"log_format": log_format, "log_level": "debug"}
    async with site.spawn(**world.config, server=server, retry={"attempts": 1}) as api:
        replies = [await api.post("/v1/recipients/ana/push-subscriptions", subscription)]
        event = await api.publish("Hello", type="job")

        async def all_died():
            return len(await api.deliveries(event, status="dead")) == 3

        await eventually(all_died)
        for path in (f"events/{event}", "events", "dead-letters", "status", "recipients/ana"):
            replies.append(await api.get(f"/v1/{path}"))
    seen = json.dumps(replies) + "".join(api.process.log)
    assert [secret for secret in secrets if secret in seen] == []
    line = json.loads if log_format == "json" else re.compile(r"\d{4}-\d\d-\d\d \S+ \w+ ").match
    assert all(map(line, api.process.log))
