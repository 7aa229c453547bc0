"""Against a server, and a MIME parser, that we did not write."""

import pytest

from daemon.channels import OutcomeKind
from daemon.channels.email import EmailChannel
from daemon.testing.harness import make_message, open_channel
from tests.support.mailpit import run_mailpit


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
async def test_mail_goes_through_mailpit_over_tls_with_a_login(tmp_path, tls):
    name = "Zoë Ångström, 東京支店の運用担当者グループ"
    messages = [
        make_message("Sauvegarde terminée 🎉 " * 9 + "!", "**Größe**: 4", markdown=True),
        make_message("Plain", ".\n..two\nend", recipient_name=name),
    ]
    with run_mailpit(tmp_path, tls) as mailpit:
        async with open_channel(EmailChannel, mailpit.settings) as channel:
            for message in messages:
                outcome = await channel.send(message, "zoe@bücher.example")
                assert outcome.kind is OutcomeKind.SENT, outcome
        async with open_channel(EmailChannel, mailpit.settings | {"password": "wrong"}) as channel:
            refused = await channel.send(make_message(), "zoe@example.org")
        arrived = {mail["MessageID"]: mail for mail in mailpit.messages()}

    assert len(arrived) == 2
    for message in messages:
        mail = arrived[f"{message.id}@example.org"]
        assert mail["Subject"] == message.title
        assert mail["To"] == [
            {"Name": message.recipient_name, "Address": "zoe@xn--bcher-kva.example"}
        ]
        assert mail["Text"].replace("\r\n", "\n") == message.letter.text
        assert mail["HTML"].replace("\r\n", "\n") == message.letter.html
    assert refused.kind is OutcomeKind.CHANNEL_FAULT
    assert refused.detail.startswith("535")
