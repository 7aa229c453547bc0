"""The built-in channels pass the suite that plugins are offered, and faulty channels fail it."""

import json
import re
import subprocess
import sys
from base64 import b64decode
from email import message_from_bytes, policy

import pytest

from daemon.channels import Acknowledgement
from daemon.channels.apprise import AppriseChannel
from daemon.channels.email import EmailChannel
from daemon.channels.ntfy import NtfyChannel
from daemon.channels.telegram import TelegramChannel
from daemon.channels.webhook import WebhookChannel
from daemon.channels.webpush import WebPushChannel
from daemon.testing.harness import make_message
from daemon.testing.push import PushStandIn
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.suite import ChannelSuite
from daemon.testing.suite.buttons import QUESTION
from daemon.testing.suite.calls import deliver
from daemon.testing.suite.files import sample_files
from daemon.testing.telegram import TelegramStandIn
from daemon.testing.webhook import WebhookStandIn
from tests.support.ntfy import NtfyStandIn


class BuiltInSuite(ChannelSuite):
    """What the built-in channels promise beyond what a plugin must."""

    @pytest.fixture
    def arrived_files(self):
        return list

    @pytest.fixture
    def arrived_links(self):
        return list

    @pytest.fixture
    def arrived_edits(self):
        return list

    @pytest.fixture
    def delete_messages(self, provider):
        return provider.received.clear

    @pytest.mark.slow
    async def test_a_long_text_leaves_room_for_files_and_buttons(
        self, suite_sender, suite_arrivals
    ):
        log = "a line of the log\n" * 18_000
        queued = await suite_sender.send(
            suite_sender.queue(log, sample_files(suite_sender), QUESTION)
        )
        suite_arrivals.expect_files(queued)
        suite_arrivals.expect_buttons(queued)

    async def test_a_long_log_keeps_its_start_and_its_end(self, channel, address, arrived):
        log = "It begins here\n" + "a line of the log\n" * 18_000 + "FATAL: disk full"
        await deliver(channel, make_message(body=log), address)
        text = "\n".join(arrived())
        assert "It begins here" in text
        assert "FATAL: disk full" in text
        assert log in text or "[…]" in text

    async def test_an_acknowledgement_without_a_url_is_left_out(self, channel, address, arrived):
        message = make_message(acknowledgement=Acknowledgement("Acknowledge", None, "code"))
        await deliver(channel, message, address)
        [text] = arrived()
        assert "Acknowledge" not in text

    def test_which_channels_have_labels_for_addresses(self):
        has_labels = self.channel_class in (WebhookChannel, AppriseChannel, NtfyChannel)
        assert self.channel_class.addresses_are_labels is has_labels


class TestNtfy(BuiltInSuite):
    channel_class = NtfyChannel

    @pytest.fixture
    async def provider(self):
        async with NtfyStandIn() as server:
            yield server

    @pytest.fixture
    def arrived(self, provider):
        return lambda: [f"{each.get('title')} {each['message']}" for each in provider.received]

    @pytest.fixture
    def arrived_links(self, provider):
        return lambda: [f"{each.get('attach')} {each.get('actions')}" for each in provider.received]


class TestEmail(BuiltInSuite):
    channel_class = EmailChannel

    @pytest.fixture
    async def provider(self):
        async with SmtpStandIn(login=("tidings", "smtp-password-0123")) as server:
            yield server

    @pytest.fixture
    def address(self):
        return "ana@example.org"

    @pytest.fixture
    def arrived(self, provider):
        return lambda: [f"{mail.subject} {mail.text}" for mail in provider.received]

    @pytest.fixture
    def arrived_files(self, provider):
        def files_of(mail):
            parts = message_from_bytes(mail.raw, policy=policy.default).iter_attachments()
            return [(part.get_filename(), part.get_payload(decode=True)) for part in parts]

        return lambda: [file for mail in provider.received for file in files_of(mail)]


class TestTelegram(BuiltInSuite):
    channel_class = TelegramChannel

    @pytest.fixture
    async def provider(self):
        async with TelegramStandIn() as api:
            yield api

    @pytest.fixture
    def address(self):
        return "1001"

    @pytest.fixture
    def arrived(self, provider):
        return lambda: [message.text for message in provider.received]

    @pytest.fixture
    def arrived_files(self, provider):
        return lambda: [(m.file.name, m.file.content) for m in provider.received if m.file]

    @pytest.fixture
    def arrived_links(self, provider):
        return lambda: [str(each) for m in provider.received for each in m.buttons + m.entities]

    @pytest.fixture
    def arrived_edits(self, provider):
        return lambda: [message.text for message in provider.received if message.edits]


class TestWebPush(BuiltInSuite):
    channel_class = WebPushChannel

    @pytest.fixture
    async def provider(self):
        async with PushStandIn() as service:
            yield service

    @pytest.fixture
    def address(self, provider):
        return json.dumps(provider.subscribe())

    @pytest.fixture
    def secrets(self, address):
        subscription = json.loads(address)
        return [
            *subscription["endpoint"].rpartition("/")[2].split("?"),
            subscription["keys"]["auth"],
        ]

    @pytest.fixture
    def arrived(self, provider):
        return lambda: ["{title} {body}".format(**push.payload) for push in provider.received]

    @pytest.fixture
    def arrived_links(self, provider):
        fields = "image", "url", "actions"
        return lambda: [str(p.payload.get(field)) for p in provider.received for field in fields]


class TestWebhook(BuiltInSuite):
    channel_class = WebhookChannel

    @pytest.fixture
    async def provider(self):
        async with WebhookStandIn(signed=True) as receiver:
            yield receiver

    @pytest.fixture
    def arrived(self, provider):
        return lambda: ["{title} {body}".format(**each.json) for each in provider.received]

    @pytest.fixture
    def arrived_links(self, provider):
        fields = "attachments", "actions", "question_status"
        return lambda: [str(each.json[field]) for each in provider.received for field in fields]


class TestApprise(BuiltInSuite):
    channel_class = AppriseChannel

    @pytest.fixture
    async def provider(self):
        async with WebhookStandIn() as service:
            yield service

    @pytest.fixture
    def settings(self, provider):
        return {"urls": f"json://127.0.0.1:{provider.port}{provider.path}"}

    @pytest.fixture
    def arrived(self, provider):
        return lambda: ["{title} {message}".format(**each.json) for each in provider.received]

    @pytest.fixture
    def arrived_files(self, provider):
        return lambda: [
            (file["filename"], b64decode(file["base64"]))
            for each in provider.received
            for file in each.json["attachments"]
        ]


FAULTY_PLUGIN = """
import socket
import httpx
import pytest
from daemon.channels import Channel, ChannelSettings, Outcome, Secret
from daemon.testing.suite import ChannelSuite
from daemon.testing.webhook import WebhookStandIn

class Settings(ChannelSettings):
    url: Secret

class Faulty(Channel[Settings]):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        socket.getaddrinfo("127.0.0.1", None)

    def send(self, message, address):
        url = self.settings.url.get_secret_value()
        text = f"{message.title} {message.body.plain}".encode("ascii", "replace")
        response = httpx.post(url, content=text, timeout=1, trust_env=False, verify=False)
        return Outcome.sent() if response.is_success else Outcome.rejected(url)

class TestFaulty(ChannelSuite):
    channel_class = Faulty

    @pytest.fixture
    async def provider(self):
        async with WebhookStandIn() as server:
            yield server

    @pytest.fixture
    def settings(self, provider):
        return {"url": provider.settings["url"], "to": "label"}

    @pytest.fixture
    def arrived(self, provider):
        return lambda: [each.body.decode() for each in provider.received]
"""


def test_in_a_bare_project_the_suite_finds_exactly_the_faults_of_a_blocking_plugin(tmp_path):
    (tmp_path / "test_faulty.py").write_text(FAULTY_PLUGIN)
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-rfE"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert set(re.findall(r"::test_(\S+)", run.stdout)) == {
        "any_unicode_gets_through",
        "an_outage_is_a_channel_fault_and_the_channel_recovers[failing]",
        "no_secret_is_in_an_outcome_an_own_address_or_a_preview",
        "building_needs_no_network",
        "files_arrive_once_after_an_outage",
        "an_update_arrives_once_after_an_outage",
        "no_signed_link_or_secret_is_in_an_outcome",
    }, run.stdout
    assert "7 failed, 28 passed, 7 skipped in" in run.stdout
