from base64 import urlsafe_b64encode
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from daemon.api.compat.ntfy.actions import parse_actions
from daemon.api.compat.ntfy.delay import due_time
from daemon.api.compat.ntfy.errors import BadRequest
from tests.compat.support import AUTH, LIMITED, OTHER, TOKEN, events, latest
from tests.support.site import bearer

FIELDS = ("type", "title", "body", "priority", "tags", "url", "format")
FULL = ("backups", "Café", "a\nb", "high", ["x", "y"], "https://example.org/1", "markdown")


async def test_headers_query_and_json_say_the_same(run):
    short = {"t": "Café", "m": "a\\nb", "p": "High", "ta": "x, y", "click": FULL[5], "md": "yes"}
    headers = short | {"t": "=?UTF-8?B?Q2Fmw6k=?=", "Priority": "u=1, i"}
    raw = {"X-Title": "Café".encode(), "X-Priority": "4", "X-Tags": "x,y", "X-Click": FULL[5]}
    document = {"topic": "backups", "title": "Café", "message": "a\nb", "priority": 4, "icon": None}
    document |= {"tags": ["x", "y"], "markdown": True, "unknown": 1}
    async with run() as daemon:
        http = daemon.sender
        http.headers.update(AUTH)
        replies = [
            await http.get("/backups/trigger", params=short),
            await http.post("/backups/", headers=headers),
            await http.put(
                "/backups", content=" a\nb\n", headers=raw | {"Content-Type": "text/markdown"}
            ),
            await http.post("/", json=document, headers={"Title": "loses", "Click": FULL[5]}),
        ]
        stored = await events(daemon)
    assert [tuple(event[name] for name in FIELDS) for event in stored] == [FULL] * 4
    for reply, event in zip(replies, stored, strict=True):
        assert reply.json() == {
            "id": event["id"],
            "time": daemon.clock.now(),
            "expires": daemon.clock.now() + 30 * 86400,
            "event": "message",
            "topic": "backups",
            "title": "Café",
            "message": "a\nb",
            "priority": 4,
            "tags": ["x", "y"],
            "click": FULL[5],
            "content_type": "text/markdown",
        }


async def test_priorities_and_the_keys_limit_on_them(run):
    async with run() as daemon:
        for level in ("1", "2", "3", "4", "5", "urgent", ""):
            await daemon.sender.post("/backups", params={"p": level}, headers=AUTH)
        refused = await daemon.sender.post("/backups?p=5", headers=bearer(LIMITED))
        stored = await events(daemon)
    wanted = ["low", "low", "normal", "high", "critical", "critical", "normal"]
    assert [event["priority"] for event in stored] == wanted
    assert {event["body"] for event in stored} == {"triggered"}
    assert refused.json()["code"] == 40301


async def test_every_way_to_log_in(run):
    encoded = urlsafe_b64encode(f"Bearer {TOKEN}".encode()).decode().rstrip("=")
    async with run() as daemon:
        post = daemon.sender.post
        for login in (("", TOKEN), ("anyone", TOKEN), (TOKEN, "")):
            assert (await post("/t", auth=login)).status_code == 200
        assert (await post("/t", params={"auth": encoded}, headers=bearer(OTHER))).is_success
        assert await latest(daemon, "publisher") == ("nas",)
        assert (await post("/t")).json()["code"] == 40301
        assert (await post("/t", auth=("nas", "wrong"))).json()["code"] == 40101
        assert (await post("/t", headers={"Authorization": "Basic é".encode()})).status_code == 401


async def test_bad_input_gets_ntfys_code_and_publishes_nothing(run):
    cases = [
        (40007, "/t?p=6", b""),
        (40009, "/a.b", b""),
        (40009, "/", b'{"message": "no topic"}'),
        (40024, "/", b"Hello"),
        (40004, "/t?delay=someday", b""),
        (40005, "/t?delay=1000000", b""),
        (40006, "/t?delay=400d", b""),
        (40013, "/t?attach=ftp://example.org/a", b""),
        (40018, "/t?actions=view,Open", b""),
        (40021, "/t?icon=cat.png", b""),
        (40043, "/t?tpl=yes&m={{range .a}}", b"{}"),
        (40043, "/t?tpl=github", b"{}"),
    ]
    async with run() as daemon:
        for code, path, body in cases:
            error = (await daemon.sender.post(path, content=body, headers=AUTH)).json()
            assert (error["code"], error["http"], len(error)) == (code, 400, 3), path
        assert (await daemon.sender.get("/t/json", headers=AUTH)).json()["code"] == 40401
        assert await events(daemon) == []


async def test_links_are_carried_and_the_rest_is_noted_but_never_obeyed(run, provider):
    actions = "view, Open, https://example.org/1; view, Logs, https://example.org/2; http, Stop, x"
    headers = {"Actions": actions, "Email": "x@example.org", "Call": "+15550100"}
    headers |= {"Attach": "https://example.org/3", "Icon": "https://example.org/4"}
    async with run() as daemon:
        await daemon.sender.post("/t", content="Hi", headers=AUTH | headers)
        url, body, note, actions = await latest(daemon, "url", "body", "note", "actions")
        await daemon.settle()
    assert url == "https://example.org/1"
    assert body == "Hi\n\nAttachment: https://example.org/3"
    assert [(each["label"], each["url"][-1]) for each in actions] == [("Open", "1"), ("Logs", "2")]
    assert all(words in note for words in ('"Stop"', "a mail", "a call", "icon", "attachment"))
    assert [each.address for each in provider.sent] == ["desk"]


async def test_a_delayed_message_waits_and_its_sequence_id_replaces_or_deletes_it(run, provider):
    async with run() as daemon:
        http = daemon.sender
        http.headers.update(AUTH)
        first = (await http.post("/t/watch?in=1m", content="first")).json()
        assert first["time"] == daemon.clock.now() + 60
        await http.post("/t?in=2m&sid=watch", content="second")
        await http.post("/t/gone?in=1m", content="deleted")
        by_id = (await http.post("/t?in=1m", content="cleared")).json()["id"]
        assert (await http.delete("/t/gone")).json()["event"] == "message_delete"
        assert (await http.put(f"/t/{by_id}/clear")).json()["event"] == "message_clear"
        await http.delete("/t/watch", headers=bearer(OTHER))
        await daemon.advance(119)
        assert provider.titles == []
        await daemon.advance(2)
    assert provider.titles == ["second"]


async def test_a_publish_key_replaces_and_deletes_only_its_own(run, provider):
    async with run() as daemon:
        http, other = daemon.sender, bearer(OTHER)
        await http.post("/t/watch?in=1m", content="by sequence id", headers=AUTH)
        by_id = (await http.post("/t?in=1m", content="by id", headers=AUTH)).json()["id"]
        await http.post("/t/watch", content="the other's", headers=other)
        for path in ("/t/watch", f"/t/{by_id}"):
            assert (await http.delete(path, headers=other)).is_success
        await daemon.advance(61)
    assert sorted(provider.titles) == ["by id", "by sequence id", "the other's"]


async def test_a_numeric_sequence_id_deletes_nothing_in_another_topic(run, provider):
    async with run() as daemon:
        reply = await daemon.sender.post("/reminders?in=1m", content="kept", headers=AUTH)
        await daemon.sender.delete(f"/builds/{reply.json()['id']}", headers=AUTH)
        await daemon.advance(61)
    assert provider.titles == ["kept"]


async def test_a_time_of_day_is_in_the_hosts_zone(site):
    async with site.spawn(env={"TZ": "America/Los_Angeles"}) as daemon:
        due = (await daemon.post("/t", headers={"At": "10am"}))["time"]
    assert f"{datetime.fromtimestamp(due, ZoneInfo('America/Los_Angeles')):%R}" == "10:00"


async def test_templates_take_fields_from_the_body(run):
    query = {"tpl": "yes", "t": "{{.host.name}}", "m": "{{ .load }} {{.gone}}"}
    document = {"host": {"name": "{{.load}}"}, "load": 1.5, "alerts": [{}]}
    async with run() as daemon:
        await daemon.sender.post("/t", params=query, json=document, headers=AUTH)
        assert await latest(daemon, "title", "body") == ("{{.load}}", "1.5 <no value>")
        await daemon.sender.post("/t?template=alertmanager", json=document, headers=AUTH)
        assert await latest(daemon, "type", "title") == ("t", "Firing: Alert")


async def test_home_assistants_setup(run):
    async with run() as daemon:
        http, login = daemon.sender, ("nas", TOKEN)
        assert (await http.get("/v1/health")).json() == {"healthy": True}
        assert (await http.get("/v1/account")).json()["username"] == "*"
        account = (await http.get("/v1/account", auth=login)).json()
        assert (account["username"], len(account["stats"])) == ("nas", 10)
        assert (await http.post("/v1/account/token", auth=login)).json() == {"token": TOKEN}
        assert (await http.get("/a,b/auth", headers=AUTH)).json() == {"success": True}
        assert (await http.get("/v1/account", auth=("nas", "wrong"))).json()["code"] == 40101
        assert (await http.post("/v1/account/token")).json()["code"] == 40101


PARIS = ZoneInfo("Europe/Paris")
SATURDAY_NOON = datetime(2027, 3, 27, 12, tzinfo=PARIS)  # The clocks go forward that night.


@pytest.mark.parametrize(
    ("delay", "due"),
    [
        ("1h30m", "27 13:30"),
        ("in 2 hours", "27 14:00"),
        ("1 day", "28 13:00"),
        ("tomorrow", "28 12:00"),
        ("Tomorrow, 10am", "28 10:00"),
        ("8:30am", "28 08:30"),
        ("9pm", "27 21:00"),
        ("7am Tuesday", "30 07:00"),
        ("saturday at noon", "03 12:00"),
        ("2027-03-29T08:00Z", "29 10:00"),
        (str(int(SATURDAY_NOON.timestamp()) + 60), "27 12:01"),
    ],
)
def test_a_delay_is_read_in_the_servers_time_zone(delay, due):
    assert f"{due_time(delay, SATURDAY_NOON).astimezone(PARIS):%d %R}" == due


@pytest.mark.parametrize(
    "delay", [",", "25:00", "13pm", "9" * 30, "9" * 400 + "d", "²", "0001-01-01"]
)
def test_an_impossible_delay_is_refused(delay):
    with pytest.raises(BadRequest):
        due_time(delay, SATURDAY_NOON)


@pytest.mark.parametrize(
    "written",
    [
        """view, "A, b; \\"c\\"", https://example.org/?a=1, clear=true;""",
        """action=view, label='A, b; "c"', url=https://example.org/?a=1""",
        """[{"action": "view", "label": "A, b; \\"c\\"", "url": "https://example.org/?a=1"}]""",
    ],
)
def test_the_ways_to_write_an_action(written):
    [action] = parse_actions(written)
    assert (action.label, action.url) == ('A, b; "c"', "https://example.org/?a=1")


async def test_a_sequence_id_or_a_messages_own_id_updates_it(run, provider):
    async with run() as daemon:

        async def post(path, text):
            reply = await daemon.sender.post(path, content=text, headers=AUTH)
            await daemon.settle()
            return reply.json()["id"]

        await post("/t/build", "10%")
        number = await post("/t", "Copying")
        await post("/t?sid=build", "50%")
        await post(f"/t/{number}", "Still copying")
        await post(f"/t/{number}", "Copied")
        await post("/other/build", "Another topic")
        await post(f"/other/{number}", "Another topic")
    updated = [each.message.update and each.message.update.first_title for each in provider.sent]
    assert updated == [None, None, "10%", "Copying", "Copying", None, None]
