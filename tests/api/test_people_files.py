"""Importing people from CSV as spreadsheets save it, and exporting them."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.people.cells import from_cell, join_names, split_names, to_cell
from tests.support.scripted import scripted
from tests.support.site import bearer

CHANNELS = {
    "mail": {"type": "email", "host": "127.0.0.1", "from": "a@example.org", "enabled": False},
    "tg": {"type": "telegram", "token": "1:abc", "enabled": False},
    "sms": scripted(),
}
CLEAN = (
    "id,name,groups,language,timezone,quiet_hours,email,telegram\n"
    'ann,"Müller, Ann","members, board",de,Europe/Berlin,22:00-07:00,ann@example.org,1001\n'
    "bob,Bob,members,,,,bob@example.org,\n"
)
SEMICOLONS = (
    "id;name;groups;language;timezone;quiet_hours;email;telegram\r\n"
    'ann;Müller, Ann;"members;board";de;Europe/Berlin;22:00–07:00;ann@example.org;1001\r\n'
    "bob;Bob;members;;;;bob@example.org\r\n;;;;;;;\r\n"
)
SAVED = {
    "clean": CLEAN.encode(),
    "with a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "with CR alone": CLEAN.replace("\n", "\r").encode(),
    "with semicolons, a short row and an empty one": SEMICOLONS.encode(),
    "with a separator line": f"sep=;\r\n{SEMICOLONS}".encode(),
    "as Unicode text": SEMICOLONS.replace(";", "\t").replace("\tboard", ",board").encode("utf-16"),
    "under a title": f"Our club,,\n\n{CLEAN}".encode(),
    "with empty columns": CLEAN.replace("\n", ",,\n").encode(),
    "with spaces": CLEAN.replace(",de,", ", de ,").replace("bob,", " bob ,").encode(),
    "with headings as people type them": CLEAN.replace("id,name", "ID,Name")
    .replace("timezone,quiet_hours,email", "Time zone,Quiet Hours,E-Mail")
    .encode(),
}


@pytest.fixture
async def daemon(site):
    async with site.run(channels=CHANNELS) as daemon:
        yield daemon


async def upload(daemon, content, headers=None, **query):
    reply = await daemon.http.post(
        "/v1/people/import", content=content, params=query, headers=headers
    )
    return reply.json()


async def people(daemon, **options):
    items = (await daemon.get("/v1/recipients", **options))["items"]
    return {each.pop("id"): each | {"tenant": ""} for each in items}


async def export(daemon):
    return (await daemon.http.get("/v1/people/export")).content


def counts(result):
    return result["added"], result["changed"], result["unchanged"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("how", SAVED)
async def test_a_file_works_however_it_was_saved(daemon, how):
    assert counts(await upload(daemon, SAVED[how])) == (2, 0, 0)
    ann, bob = (await people(daemon)).values()
    assert (ann["name"], ann["groups"], ann["language"]) == (
        "Müller, Ann",
        ["board", "members"],
        "de",
    )
    assert (ann["timezone"], ann["quiet_hours"]) == ("Europe/Berlin", "22:00-07:00")
    assert ann["addresses"] == {"email": "ann@example.org", "telegram": "1001"}
    assert (bob["language"], bob["addresses"]) == (None, {"email": "bob@example.org"})


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.encode("cp1252"), "line 2 is not in utf-8; .* --encoding windows-1252"),
        (b"PK\x03\x04...", "a workbook"),
        (b"", 'no header line with a column "id"'),
        (b"name,email\nAnn,a@example.org\n", 'no header line with a column "id"'),
        (b'id,name\nann,"Ann\nbob,Bob\n', "line 2: .* quotation mark"),
        (b"id,name\nann,Miller, Ann\n", "line 2: ann: a cell has no heading"),
        (b"id,email,E-Mail\n", "line 1: E-Mail: this column comes twice"),
        (b"id,emial\nann,a@example.org\n", 'line 1: emial: unknown column; call it "email"'),
        (b"id;telegram\nann;-1,00123E+12\n", "ann: telegram: .* has lost digits"),
        (b"id,sms\nann,#NAME?\n", "ann: sms: #NAME. is a spreadsheet's error"),
        (b"id,groups\na,x\nb,y\nc,x y\n", 'line 4: c: groups: "x y" would be one group'),
        (b"id,sms\nann,1\nTotal,1\n", "line 3: Total: id: looks like the end of the table"),
        ("id,groups\na,é\nb,e\u0301\n".encode(), "line 3: b: groups: .* only in how it was typed"),
        (b"id\nann\nAnn\n", 'line 3: Ann: id: .* differs from "ann" only in letter case'),
    ],
)
async def test_what_is_ambiguous_is_refused_with_its_cause(daemon, content, words):
    assert re.search(words, (await upload(daemon, content))["detail"])
    assert await people(daemon) == {}


async def test_another_encoding_can_be_named(daemon):
    await upload(daemon, CLEAN.encode("cp1252"), encoding="windows-1252")
    assert (await people(daemon))["ann"]["name"] == "Müller, Ann"


async def test_every_bad_row_is_named_at_once_and_nothing_is_saved(daemon):
    problem = await upload(
        daemon,
        "id,name,groups,timezone,email,Paid\n"
        'ann,"Ann\nMiller",members,,ann@example.org,yes\n'
        "bob,Bob,Members,Paris,bob at home,no\n"
        "\n"
        ",Nobody,,,,\n"
        'ed,"Ed" Smith,,,,\n'
        "ann,Ann,,,,\n",
    )
    assert [(e["line"], e.get("recipient"), e["field"]) for e in problem["errors"]] == [
        (4, "bob", "timezone"),
        (4, "bob", "email"),
        (4, "bob", "groups"),
        (6, None, "id"),
        (7, None, ""),
        (8, "ann", "id"),
    ]
    assert problem["problems"][-1] == "line 8: ann: id: is also on line 2"
    assert problem["warnings"] == ['the column "Paid" is unknown, and is ignored']
    assert await people(daemon) == {}


async def test_a_failure_in_the_last_row_undoes_the_first(daemon, monkeypatch):
    monkeypatch.setattr("daemon.people.importing._PAGE", 1)
    saved = []

    def fail_the_second(self, tenant, groups):
        if saved:
            raise RuntimeError("the second")
        saved.append(groups)

    monkeypatch.setattr("daemon.store.groups.Groups.set_groups_of", fail_the_second)
    assert (await upload(daemon, CLEAN))["status"] == 500
    assert await people(daemon) == {}


async def test_a_dry_run_says_what_would_change_and_an_absent_column_is_kept(daemon):
    await upload(daemon, CLEAN)
    before, edit = await people(daemon), "id,email,language\nann,new@example.org,\ncleo,,\n"
    result = await upload(daemon, edit, dry_run=True)
    assert result["changes"] == [
        {
            "id": "ann",
            "is_new": False,
            "fields": {"addresses": {"email": "new@example.org"}, "language": None},
        },
        {"id": "cleo", "is_new": True, "fields": {}},
    ]
    assert await people(daemon) == before
    await upload(daemon, edit)
    after = await people(daemon)
    assert after["ann"]["addresses"] == {"email": "new@example.org", "telegram": "1001"}
    assert (after["ann"]["groups"], after["bob"]) == (["board", "members"], before["bob"])


async def test_an_export_imports_again_unchanged_and_holds_no_formula(daemon):
    names = ['=HYPERLINK("http://x")', "-Ann", " @x", "'t Hart", "'=x", "a;=1+1", "a\n+b", "李"]
    names += ["#N/A", "1E+5"]
    odd = [{"id": f"00{number}", "name": name} for number, name in enumerate(names)]
    odd[0] |= {"addresses": {"sms": "+15550100", "telegram": "-1001234567890", "name": "x"}}
    odd[1] |= {"groups": ["=a", "b, c", 'd"e', "Team", "team"], "active": False, "id": "@at"}
    odd[2] |= {"critical_breaks_quiet": False, "quiet_hours": "off", "id": " padded "}
    await daemon.put("/v1/recipients", odd)
    before, file = await people(daemon), await export(daemon)
    for separator in ",;":
        rows = csv.reader(io.StringIO(file.decode("utf-8-sig"), newline=""), delimiter=separator)
        assert [c for row in rows for c in row if c.strip().startswith(tuple("=+-@"))] == []
    assert counts(await upload(daemon, file)) == (0, 0, len(names))
    assert await export(daemon) == file

    north = {"Tidings-Tenant": "north"}
    assert counts(await upload(daemon, file, north, exact_case=True)) == (len(names), 0, 0)
    assert await people(daemon, headers=north) == before


async def test_an_export_leaves_own_choices_and_the_configs_people_as_they_are(site):
    async with site.run(recipients={"boss": {"name": "Boss", "groups": ["board"]}}) as daemon:
        await daemon.put("/v1/recipients/ann", {"language": "de"})
        ann = bearer((await daemon.post("/v1/recipients/ann/sessions"))["token"])
        await daemon.put("/v1/me", {"language": "fr"}, headers=ann)
        file = await export(daemon)
        assert counts(await upload(daemon, file)) == (0, 0, 2)
        assert (await daemon.put("/v1/me", {"language": None}, headers=ann))["language"] == "de"
        refusal = await upload(daemon, file.replace(b"Boss", b"Chief"))
        assert refusal["problems"] == [
            "line 3: boss: name: this person is in the config file; change them there"
        ]


@given(st.text(alphabet="a0#=-'\" ;,\t\n"))
def test_any_text_survives_a_cell(text):
    assert from_cell(to_cell(text)) == text


@given(st.lists(st.text(alphabet='a" ;,', min_size=1), unique=True))
def test_any_names_survive_a_list(names):
    assert split_names(join_names(names)) == names
