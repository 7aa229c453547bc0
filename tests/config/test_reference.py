"""Holds the settings, the example file and the manual together."""

import re
from functools import cache
from pathlib import Path

import pytest

from daemon.channels.registry import BUILT_IN, find_channel_class
from daemon.config import channel, feedback, heartbeat, settings, tenant
from daemon.config.problems import Diagnostics
from daemon.config.values import Table
from daemon.loading import load_setup
from daemon.model.delivery import Reason
from tests.support.manual import PAGES as MANUAL
from tests.support.manual import prose

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "config.example.toml").read_text()
PAGES = {"webpush": "web-push"}


def keys_of(model):
    return {field.alias or name for name, field in model.model_fields.items()}


def tables():
    for module in (settings, channel, feedback, heartbeat, tenant):
        for model in vars(module).values():
            if isinstance(model, type) and issubclass(model, Table) and model is not Table:
                yield pytest.param(keys_of(model), "configuration", id=model.__name__)
    for name in BUILT_IN:
        own = keys_of(find_channel_class(name).settings_model) - keys_of(channel.ChannelSettings)
        yield pytest.param(own, PAGES.get(name, name), id=name)


@pytest.mark.parametrize(("keys", "page"), list(tables()))
def test_every_setting_is_in_the_example_and_the_manual(keys, page):
    manual = (ROOT / f"docs/{page}.md").read_text()
    assert {key for key in keys if not re.search(rf"\b{key} = |\[{key}\]", EXAMPLE)} == set()
    assert {key for key in keys if f"`{key}`" not in manual} == set()


def test_the_example_loads_and_its_defaults_are_the_real_ones(tmp_path):
    diagnostics = Diagnostics()
    as_shipped = load_setup(ROOT / "config.example.toml", diagnostics)
    assert diagnostics.warnings == []
    assert not any(instance.settings.enabled for instance in as_shipped.channels.values())

    lines, table_is_live = [], True
    for line in EXAMPLE.splitlines():
        if re.match(r"(# )?\[", line):
            table_is_live = not line.startswith("#")
        is_default = table_is_live and re.match(r"# \w+ = ", line) and "e.g." not in line
        lines.append(line[2:] if is_default and not line.startswith("# port") else line)
    (tmp_path / "spelt-out.toml").write_text("\n".join(lines))
    spelt_out = load_setup(tmp_path / "spelt-out.toml", diagnostics)

    def values(setup):
        config = setup.config
        channels = (instance.settings for instance in setup.channels.values())
        tables = (
            config.server,
            config.retention,
            config.web,
            config.alerts,
            *config.routes,
            *channels,
        )
        return [table.model_dump() for table in tables]

    assert values(spelt_out) == values(as_shipped)


def test_every_reason_is_in_the_manual():
    manual = (ROOT / "docs/delivery.md").read_text()
    assert [reason for reason in Reason if f"`{reason}`" not in manual] == []


def links(page):
    """Each relative link or picture, as the file that it leads to and the anchor there."""
    text = re.sub(r"`[^`]*`", "", prose(page))
    for target in re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"]+)', text):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def test_every_link_in_the_manual_leads_somewhere():
    broken = [(page.name, path) for page in MANUAL for path, _ in links(page) if not path.exists()]
    assert broken == []


def test_every_link_to_a_section_names_a_heading():
    @cache
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", prose(page))
        return {re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-") for words in headings}

    broken = [
        (page.name, path.name, anchor)
        for page in MANUAL
        for path, anchor in links(page)
        if anchor and anchor not in anchors(path)
    ]
    assert broken == []


def test_every_page_is_in_the_index():
    index = ROOT / "docs/README.md"
    listed = {path for path, _ in links(index)}
    assert [page.name for page in MANUAL if page != index and page.resolve() not in listed] == []
