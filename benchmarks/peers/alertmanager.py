"""Runs Alertmanager as a mail relay: each alert is its own group, and leaves at once."""

import json
from collections.abc import Sequence

from benchmarks.clients import http_request, send_requests
from benchmarks.messages import PUBLISHERS, SENDER, Message
from benchmarks.plan import Sample
from benchmarks.programs import Stopwatch, find, free_port, serving, temporary_folder
from benchmarks.sinks import Smtp, sink_for


async def relay(messages: Sequence[Message], concurrencies: list[int]) -> Sample:
    """Return its rate. It has no limit on sends at once; add the most that it had to the list."""
    program, port = find("prometheus-alertmanager", "alertmanager"), free_port()
    requests = [http_request("POST", "/api/v2/alerts", [_alert(message)]) for message in messages]
    with temporary_folder() as folder:
        async with sink_for(Smtp) as sink:
            (folder / "config.yml").write_text(json.dumps(_config(sink.port)))
            options = [
                "--config.file=config.yml",
                "--storage.path=data",
                f"--web.listen-address=127.0.0.1:{port}",
                "--cluster.listen-address=",
            ]
            async with serving(folder, port, program, *options) as pid:
                watch = Stopwatch(pid)
                await send_requests(port, requests, PUBLISHERS)
                await sink.wait_for(len(messages))
                concurrencies.append(sink.most_open)
                return watch.rate(len(messages))


def _alert(message: Message) -> dict[str, object]:
    labels = {"alertname": message.title, "address": message.address}
    return {"labels": labels, "annotations": {"body": message.body}}


def _config(smtp_port: int) -> dict[str, object]:
    # Short templates: its own page of HTML would slow it down.
    mail = {
        "smarthost": f"127.0.0.1:{smtp_port}",
        "require_tls": False,
        "from": SENDER,
        "to": "{{ .CommonLabels.address }}",
        "headers": {"Subject": "{{ .CommonLabels.alertname }}"},
        "text": "{{ .CommonAnnotations.body }}",
        "html": "<h1>{{ .CommonLabels.alertname }}</h1><p>{{ .CommonAnnotations.body }}</p>",
    }
    return {
        "route": {"receiver": "mail", "group_by": ["..."], "group_wait": "0s"},
        "receivers": [{"name": "mail", "email_configs": [mail]}],
    }
