"""Requests made from the OpenAPI document, fitting it and not, never get a 5xx.

For a longer search: FUZZ_EXAMPLES=100 FUZZ_SEED=7 pytest tests/api/test_openapi.py
"""

import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
import tomli_w

from tests.support.scripted import scripted, scripted_push
from tests.support.site import ADMIN_TOKEN

ROOT = Path(__file__).parents[2]
EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
SEED = os.environ.get("FUZZ_SEED", "1")
CONFIG = {
    "server": {"types_dir": str(ROOT / "examples/types/board")},
    # Scripted, so that no address that is made up here can be contacted.
    "channels": {"chat": scripted(to="ops", fallback="inbox"), "push": scripted_push()},
    "recipients": {"ana": {"addresses": {"chat": "ana"}, "groups": "members"}},
    "routes": [{"to": "ana", "throttle": "5/1s", "escalate": [{"after": "1s"}]}],
}
NEVER_ENDS = "/v1/inbox/stream"
SIGNS_OUT = "/v1/me/session"
OPEN_TO_A_SESSION = r"^/v1/(inbox|me|types|push-key)|/(inbox|preferences|push-subscriptions|ack)"


async def things_that_exist(api):
    """By parameter. Made-up names alone would seldom get past a 404."""
    await api.put("/v1/recipients/ben", {"addresses": {"chat": "ben"}})
    await api.put("/v1/subjects/task/1", {})
    events = [await api.publish("Hello", to=["ana", "ben"]) for _ in range(3)]
    subscription = {"endpoint": "service/1", "keys": {}}
    device = await api.post("/v1/recipients/ana/push-subscriptions", subscription)
    rows = (await api.get("/v1/recipients/ana/inbox"))["items"]
    return {
        "recipient_id": ["ana", "ben"],
        "member": ["ana", "group:members"],
        "group": ["members"],
        "tenant_id": ["default"],
        "channel_id": ["chat", "push"],
        "name": ["task.assigned", "board.document.created"],
        "subject_type": ["task"],
        "subject_id": ["1"],
        "event_id": events,
        "device_id": [device["id"]],
        "row_id": [row["id"] for row in rows],
    }


def settings_for(known):
    return {
        "dictionaries": {name: {"values": values} for name, values in known.items()},
        "parameters": {f"path.{name}": {"dictionary": name, "probability": 0.7} for name in known},
    }


@pytest.mark.parametrize("caller", ["admin", "recipient"])
async def test_no_request_gets_a_server_error(site, caller):
    async with site.spawn({"PYTHONPATH": str(ROOT)}, **CONFIG) as api:
        known = await things_that_exist(api)
        (site.folder / "schemathesis.toml").write_text(tomli_w.dumps(settings_for(known)))
        session = await api.post("/v1/recipients/ana/sessions")
        token = ADMIN_TOKEN if caller == "admin" else session["token"]
        options = {
            "header": f"Authorization: Bearer {token}",
            # The others get a session no further than a 403.
            "include-path-regex": "." if caller == "admin" or EXAMPLES else OPEN_TO_A_SESSION,
            "checks": "not_a_server_error",
            "exclude-path-regex": f"^({NEVER_ENDS}|{SIGNS_OUT})$",
            "phases": "coverage,fuzzing,stateful" if EXAMPLES else "fuzzing",
            "max-examples": EXAMPLES or (4 if caller == "admin" else 10),
            "seed": SEED,
            "max-redirects": 0,
            "request-timeout": 120,
            "suppress-health-check": "all",
        }
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"]
        command += [f"--{name}={value}" for name, value in options.items()]
        done = await anyio.run_process(
            command, cwd=site.folder, check=False, stderr=subprocess.STDOUT
        )
        print(done.stdout.decode(), *api.process.log[-300:], sep="\n")
        assert done.returncode == 0
        assert (await api.get("/v1/status"))["troubles"] == []
    assert not any("Traceback" in line for line in api.process.log)


async def test_a_device_channel_without_a_key_has_no_push_key(site):
    async with site.run(**CONFIG) as daemon:
        assert (await daemon.http.get("/v1/push-key")).status_code == 404
