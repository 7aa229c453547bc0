"""The pages on types and applications agree with the code."""

import asyncio
import json
import os
import re
from pathlib import Path

from daemon.catalog.definition import TypeDefinition
from daemon.catalog.formats import FILTERS
from tests.support.programs import require_program
from tests.support.site import ADMIN_TOKEN

ROOT = Path(__file__).parents[2]
TYPES = (ROOT / "docs/types.md").read_text("utf-8")


def test_every_key_of_a_type_is_documented():
    for name, field in TypeDefinition.model_fields.items():
        assert f"`{field.alias or name}" in TYPES


def test_every_filter_gives_what_the_page_says(title):
    rows = re.findall(r"^\| `(\w+).*?` \| `(.* \\\| .*)` \| (.*) \|$", TYPES, re.MULTILINE)
    assert {name for name, _, _ in rows} == FILTERS.keys()
    for _, example, result in rows:
        assert title("{{ " + example.replace("\\", "") + " }}").split() == result.split()


async def test_the_walk_through_runs(site):
    require_program("curl")
    page = (ROOT / "docs/applications.md").read_text("utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    async with site.run(server={"types_dir": str(ROOT / "examples/types/board")}) as daemon:
        env = {"PATH": os.environ["PATH"], "TIDINGS_URL": daemon.url, "TIDINGS_TOKEN": ADMIN_TOKEN}
        shell = await asyncio.create_subprocess_shell(
            script, env=env, stdout=asyncio.subprocess.PIPE
        )
        replies = list(map(json.loads, (await shell.communicate())[0].splitlines()))
    assert len(replies) == script.count("\napi ")
    assert not [reply for reply in replies if "status" in reply]
    assert replies[3]["items"][0]["counts"] == {"held": 1, "skipped": 1}
    assert {"cancelled": 1} in replies
