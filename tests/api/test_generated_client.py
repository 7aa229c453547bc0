"""A client that openapi-python-client generates from the served document works."""

import importlib
import io
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from tests.support.openapi import operations_in
from tests.support.programs import require_program
from tests.support.site import ADMIN_TOKEN

pytestmark = [pytest.mark.slow, pytest.mark.sqlite_only]

SETTINGS = Path(__file__).parents[2] / "examples/openapi-python-client.yaml"
PACKAGE = "tidings_client"


async def generate(generator, api, folder):
    """Runs the command of docs/api.md, and returns the document."""
    reply = await api.http.get("/openapi.json")
    (folder / "openapi.json").write_bytes(reply.content)
    command = [generator, "generate", "--path=openapi.json", f"--config={SETTINGS}"]
    command += ["--meta=none", f"--output-path={PACKAGE}", "--fail-on-warning"]
    # It formats what it has written with ruff, and warns if it finds none.
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = await anyio.run_process(
        command, cwd=folder, env=env, check=False, stderr=subprocess.STDOUT
    )
    assert done.returncode == 0, done.stdout.decode()
    return reply.json()


def load(name):
    return importlib.import_module(f"{PACKAGE}.{name}")


async def test_it_sends_an_event_reads_it_back_and_gets_typed_errors(site, monkeypatch):
    generator = require_program("openapi-python-client")
    async with site.spawn(recipients={"ana": {}}) as api:
        document = await generate(generator, api, site.folder)
        monkeypatch.syspath_prepend(site.folder)
        calls = {
            path.stem: load(f"api.{path.parent.name}.{path.stem}")
            for path in (site.folder / PACKAGE).glob("api/*/[!_]*.py")
        }
        assert calls.keys() == {each["operationId"] for each in operations_in(document).values()}
        models, File = load("models"), load("types").File
        client = load("client").AuthenticatedClient(
            api.url, ADMIN_TOKEN, raise_on_unexpected_status=True, httpx_args={"trust_env": False}
        )

        def call(name, *path, **options):
            return calls[name].sync(*path, client=client, **options)

        with client:
            event = models.Submission(title="Disk full", to=["ana"], priority=models.Priority.HIGH)
            accepted = call("publish_event", body=event, idempotency_key="first")
            assert isinstance(accepted, models.Accepted)
            shown = call("show_event", accepted.id)
            assert (shown.title, shown.priority) == ("Disk full", models.Priority.HIGH)
            assert [each.recipient for each in shown.deliveries] == ["ana"]
            assert accepted.id in [each.id for each in call("list_events").items]

            file = File(io.BytesIO(b"98% used"), "df.txt", "text/plain")
            form = models.EventForm(event=event, tags=["disk", "db1"], file=[file])
            shown = call("show_event", call("publish_event", body=form).id)
            assert (shown.title, shown.tags) == ("Disk full", ["disk", "db1"])
            assert [(each.name, each.size) for each in shown.attachments] == [("df.txt", 8)]

            assert call("import_people", body=File(io.BytesIO(b"id,name\nben,Ben\n"))).added == 1
            assert b"ben,Ben" in call("export_people").payload.read()

            other = models.Submission(title="Another")
            problems = [
                call("publish_event", body=models.Submission(title="Late", expire_after="soon")),
                call("publish_event", body=other, idempotency_key="first"),
                call("show_event", "1"),
            ]
    assert all(isinstance(each, models.Problem) for each in problems)
    assert [(each.status, each.field or None) for each in problems] == [
        (422, "expire_after"),
        (409, "Idempotency-Key"),
        (404, None),
    ]
