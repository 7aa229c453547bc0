"""Requests made from the OpenAPI document, fitting it and not, get the replies that it describes.

For a longer search: FUZZ_EXAMPLES=100 FUZZ_SEED=7 pytest -s tests/api/test_schemathesis.py
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import anyio
import pytest
import tomli_w

from tests.api.samples import CONFIG, TOKENS, add_examples, seed
from tests.support.openapi import operation_for, operations_in

ROOT = Path(__file__).parents[2]
EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
SEED = os.environ.get("FUZZ_SEED", "1")
SECONDS = None if EXAMPLES else 300
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
# These never end, or end the session. test_openapi.py compares the first two's replies.
NOT_FOR_A_SESSION = {"stream_inbox", "sign_out", "revoke_sessions"}
HOOKS = """import schemathesis
schemathesis.serializer.alias("message/rfc822", "application/octet-stream")
"""


def settings_for(known):
    values = {f"path.{name}": known[name] for name in known} | {
        "header.Tidings-Tenant": ["default"]
    }
    names = {place: place.partition(".")[2] for place in values}
    return {
        "hooks": "hooks",
        "dictionaries": {names[place]: {"values": values[place]} for place in values},
        "parameters": {place: {"dictionary": names[place], "probability": 0.7} for place in values},
    }


def open_to(caller, document):
    """The ids of the operations that let this caller in."""
    return {
        operation["operationId"]
        for operation in operations_in(document).values()
        if caller in operation.get("x-roles", ())
        or {caller: []} in operation["security"]
        or not operation["security"]
    } - (NOT_FOR_A_SESSION if caller == "session" else set())


async def run_schemathesis(api, folder, token, operation_ids):
    """Returns how often each operation gave each status."""
    options = {
        "url": api.url,
        "header": f"Authorization: Bearer {token}",
        "include-operation-id-regex": f"^({'|'.join(operation_ids)})$",
        "checks": ",".join(CHECKS),
        "phases": "examples,coverage,fuzzing,stateful" if EXAMPLES else "examples,fuzzing",
        "max-examples": EXAMPLES or 10,
        "seed": SEED,
        "max-redirects": 0,
        "request-timeout": 120,
        "suppress-health-check": "all",
        "report-har-path": "requests.har",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json"]
    command += [f"--{name}={value}" for name, value in options.items()]
    with anyio.fail_after(SECONDS):
        done = await anyio.run_process(command, cwd=folder, check=False, stderr=subprocess.STDOUT)
    print(done.stdout.decode(), *api.process.log[-300:], sep="\n")
    assert done.returncode == 0
    replies = Counter()
    for entry in json.loads((folder / "requests.har").read_bytes())["log"]["entries"]:
        request = entry["request"]
        if operation := operation_for(request["method"], urlsplit(request["url"]).path):
            replies[operation["operationId"], entry["response"]["status"]] += 1
    return replies


async def check_as(site, caller):
    async with site.spawn({"PYTHONPATH": str(ROOT)}, **CONFIG) as api:
        document, known = await api.get("/openapi.json"), await seed(api)
        add_examples(document, known)
        (site.folder / "openapi.json").write_text(json.dumps(document))
        (site.folder / "schemathesis.toml").write_text(tomli_w.dumps(settings_for(known)))
        (site.folder / "hooks.py").write_text(HOOKS)
        session = await api.post("/v1/recipients/ana/sessions")
        token, wanted = TOKENS.get(caller, session["token"]), open_to(caller, document)
        replies = await run_schemathesis(api, site.folder, token, wanted)
        assert (await api.get("/v1/status"))["troubles"] == []
    print(caller, "got", dict(Counter(status for _, status in replies.elements())))
    assert not any("Traceback" in line for line in api.process.log)
    succeeded = {name for name, status in replies if status < 300}
    if site.database:
        wanted.discard("download_backup")  # That is left to pg_dump.
    assert wanted - succeeded == set(), "these need an example in tests/api/samples.py"


@pytest.mark.slow
@pytest.mark.parametrize("caller", ["admin", "session"])
async def test_every_reply_is_as_the_document_says(site, caller):
    await check_as(site, caller)


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.parametrize("caller", ["app", "publish", "metrics"])
async def test_so_is_every_reply_to_a_lesser_key(site, caller):
    await check_as(site, caller)
