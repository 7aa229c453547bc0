"""Runs a private Postfix that relays everything to the sink. It takes SMTP, not HTTP."""

import os
from collections.abc import Sequence
from email.message import EmailMessage
from email.policy import SMTP
from pathlib import Path

from benchmarks.clients import send_mails
from benchmarks.messages import PUBLISHERS, SENDER, Message
from benchmarks.plan import Sample, Skipped
from benchmarks.programs import (
    Stopwatch,
    find,
    free_port,
    output_of,
    serving,
    temporary_folder,
    until,
)
from benchmarks.sinks import Smtp, sink_for
from tests.support.postfix import MASTER

_MAIN = """\
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
myhostname = relay.example.org
mydestination =
mynetworks = 127.0.0.1/32
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
relayhost = [127.0.0.1]:{sink_port}
alias_maps =
local_recipient_maps =
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
# Or it would pause for a second whenever mail comes in faster than it leaves.
in_flow_delay = 0
"""


async def relay(messages: Sequence[Message]) -> Sample:
    postfix, port = find("postfix"), free_port()
    if os.geteuid():
        raise Skipped("only root can start it")
    mails = [(message.address, _mail(message)) for message in messages]
    with temporary_folder() as folder:
        async with sink_for(Smtp) as sink:
            config = _configure(folder, port, sink.port)
            await output_of(postfix, "-c", config, "check")  # It makes the queue's folders.
            daemons = await output_of(find("postconf"), "-c", config, "-h", "daemon_directory")
            async with serving(folder, port, Path(daemons.strip(), "master"), "-c", config) as pid:

                async def queue_is_empty() -> bool:
                    return not any((folder / "queue" / "active").iterdir())

                watch = Stopwatch(pid)
                await send_mails(port, mails, PUBLISHERS)
                await sink.wait_for(len(messages))
                await until(queue_is_empty)
                return watch.rate(len(messages))


def _configure(folder: Path, port: int, sink_port: int) -> Path:
    folder.chmod(0o755)  # Its daemons run as their own user.
    (folder / "queue").mkdir()
    (config := folder / "config").mkdir()
    for name, text in (("main.cf", _MAIN), ("master.cf", MASTER)):
        (config / name).write_text(text.format(folder=folder, port=port, sink_port=sink_port))
        os.utime(config / name, (0, 0))  # It waits for a file that has only just been written.
    return config


def _mail(message: Message) -> str:
    mail = EmailMessage(SMTP)
    mail["From"], mail["To"], mail["Subject"] = SENDER, message.address, message.title
    mail.set_content(message.body)
    mail.add_alternative(f"<h1>{message.title}</h1><p>{message.body}</p>", subtype="html")
    return mail.as_string()
