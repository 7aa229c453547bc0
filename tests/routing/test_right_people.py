"""An event reaches the people it is meant for, once, and a wrong name does not pass unnoticed."""

import pytest

from daemon.channels import Outcome
from daemon.config.problems import Diagnostics
from daemon.loading import load_setup
from tests.catalog.support import DOCUMENT, declare, saying
from tests.support.people import change, got, opt_out, own_events, reload, run_with_people
from tests.support.scripted import scripted
from tests.support.site import bearer

MAIL = scripted()["type"].lower()
ANA = {"ana": {"addresses": {MAIL: "ana@"}}}


def sent_by(providers):
    return {name: len(got(provider)) for name, provider in providers.items() if got(provider)}


@pytest.mark.parametrize(
    ("channels", "named", "expected"),
    [
        ({"a": {}, "b": {}}, None, {"a": 1}),
        ({"a": {}, "b": {}}, ["a", "b"], {"a": 1, "b": 1}),
        ({"a": {"min_priority": "high"}, "b": {}}, None, {"b": 1}),
        ({"a": {}, "b": {"fallback": "a"}}, None, {"b": 1}),
        ({"a": {}, "b": {"fallback": "a", "min_priority": "high"}}, None, {}),
        ({"a": {}, "b": {"fallback": "a", "enabled": False}}, None, {"a": 1}),
        ({"a": {}, "b": {"fallback": "a"}}, ["a"], {"a": 1}),
    ],
)
@pytest.mark.parametrize("to", [["ana"], None], ids=["person", "own address"])
async def test_two_channels_of_one_type_send_once_unless_both_are_named(
    site, providers, channels, named, to, expected
):
    tables = {name: scripted(to=["ana@"], **settings) for name, settings in channels.items()}
    route = {key: value for key, value in {"to": to, "channels": named}.items() if value}
    async with site.run(channels=tables, recipients=ANA, routes=[route]) as daemon:
        await daemon.send("Hello")
    assert sent_by(providers) == expected


async def test_a_named_channel_wins_over_an_implied_one_and_a_keys_limit_names_none(
    site, providers
):
    tables = {
        "channels": {"a": scripted(), "b": scripted()},
        "routes": [{"types": "job", "to": "ana", "channels": "b"}],
        "keys": {"cron": {"token": "cron-token", "channels": ["a", "b"]}},
    }
    async with site.run(recipients=ANA, **tables) as daemon:
        await daemon.send("Routed too", type="job", to="ana")
        await daemon.send("By a key", to="ana", headers=bearer("cron-token"))
    assert (providers["a"].titles, providers["b"].titles) == (["By a key"], ["Routed too"])


async def test_a_standby_takes_over_on_failure_but_not_after_an_opt_out(site, providers):
    providers["relay"].next.append(Outcome.rejected("554"))
    channels = {"relay": scripted(fallback="standby"), "standby": scripted()}
    async with site.run(channels=channels, recipients=ANA) as daemon:
        await daemon.send("Fails", to="ana")
        await opt_out(daemon, "ana", {"*": {"relay": False}})
        await daemon.send("Unwanted", to="ana")
        await daemon.send("Unwanted", to="ana", channels="standby")
    assert (providers["relay"].titles, providers["standby"].titles) == ([], ["Fails"])


async def test_an_unaddressed_route_takes_only_events_without_an_audience(site, mail):
    declare(site, {"typed": saying("Typed", to="ana")})
    routes = [{"unaddressed": True, "to": "admin"}]
    async with run_with_people(site, "ana", "admin", routes=routes) as daemon:
        await daemon.send("For Ana", to="ana", channels="inbox")
        await daemon.send(type="typed", channels="inbox")
        await daemon.send("For nobody in particular")
        assert got(mail) == [("admin@", "For nobody in particular")]
        [route] = (await daemon.post("/v1/explain", {"title": "x", "to": "ana"}))["routes"]
        assert "without an audience" in route["why_not"]


@pytest.mark.parametrize("others", [0, 150], ids=["small", "large"])
async def test_a_mistyped_name_is_in_the_reply_and_in_history(site, others):
    crowd = [{"id": f"p{number}", "groups": ["crowd"]} for number in range(others)]
    async with run_with_people(site, groups={"crowd": {}}) as daemon:
        await daemon.put("/v1/recipients", crowd)
        event = {"title": "Hello", "to": ["ana", "anna", "group:opps", "group:crowd"]}
        once = {"Idempotency-Key": "once"}
        reply = await daemon.post("/v1/events", event, headers=once)
        assert reply["unknown"] == ["anna", "group:opps"]
        assert await daemon.post("/v1/events", event, headers=once) == reply
        assert (await daemon.post("/v1/events/batch", [event]))["unknown"] == reply["unknown"]
        await daemon.settle()
        assert (await daemon.get(f"/v1/events/{reply['id']}"))["unknown"] == reply["unknown"]
        skipped = await daemon.deliveries(reply["id"], reason="unknown_recipient")
        assert [each["recipient"] for each in skipped] == reply["unknown"]
        assert list(await daemon.post("/v1/events", {"title": "Hello", "to": "ana"})) == ["id"]


async def test_a_mistyped_member_or_step_is_in_the_reply_too(site):
    groups = {"ops": {"members": ["ana", "anna", "group:leeds"]}}
    routes = [{"to": "group:ops", "escalate": [{"after": "5m", "to": ["ana", "bos"]}]}]
    async with run_with_people(site, groups=groups, routes=routes) as daemon:
        reply = await daemon.post("/v1/events", {"title": "Hello"})
        assert reply["unknown"] == ["bos", "anna", "group:leeds"]


async def test_check_and_reload_name_the_people_and_groups_that_the_config_lacks(site):
    declare(site, {"fixed": saying("Fixed", to=["group:bosses", "{{ payload.who }}"])})
    step = {"after": "5m", "to": "group:leeds", "if_unread": True}
    tables = {
        "recipients": {"ana": {"groups": ["ops"]}},
        "groups": {"leads": {"members": ["ana", "bne"]}},
        "routes": [{"to": ["anna", "group:opps", "group:ops", "by-api"], "escalate": [step]}],
    }
    wrong = ['"bne"', '"anna"', '"group:opps"', '"group:leeds"', '"group:bosses"']
    async with run_with_people(site, "by-api") as daemon:
        warnings = (await reload(site, daemon, **tables))["warnings"]
    assert [name in warning for name, warning in zip(wrong, warnings, strict=True)] == [True] * 5
    assert 'the nearest is "ana"' in warnings[1]
    load_setup(site.path, offline := Diagnostics())
    assert set(offline.warnings) > set(warnings)


@pytest.mark.parametrize(
    "event", [{}, {"to": "anna"}, {"to": "ana", "channels": "chat"}, {"to": "gone"}]
)
async def test_an_event_that_reaches_nobody_is_reported_to_the_operator(site, mail, event):
    async with run_with_people(site, "ana", "admin") as daemon:
        await change(daemon, "gone", active=False)
        lost = await daemon.send("Lost", **event)
        [notice] = mail.sent
        assert (notice.address, notice.message.events[0].type) == ("admin@", "tidings.unrouted")
        assert f"tidings events show {lost}" in notice.message.body.text


async def test_an_event_that_its_people_have_opted_out_of_is_not_reported(site):
    async with run_with_people(site) as daemon:
        await opt_out(daemon, "ana")
        await daemon.send("Unwanted", to="ana")
        assert await own_events(daemon) == []


async def test_a_keys_audience_binds_what_a_type_takes_from_the_sender(site, mail):
    types = {
        "named": saying("Named", to="{{ payload.who }}"),
        "team": saying("Team", to=["ben", "group:{{ payload.team }}"]),
        "actor": saying("Actor", to="{{ actor.id }}", notify_actor=True),
        "either": saying("Either", to="{% if payload.all %}group:all{% else %}ana{% endif %}"),
        "fixed": saying("Fixed", to=["ben", "{{ payload.who }}"]),
    }
    declare(site, types)
    keys = {"cron": {"token": "cron-token", "to": ["ana"]}}
    async with run_with_people(site, "ana", "ben", keys=keys) as daemon:
        await change(daemon, "ben", groups=["all"])

        async def status_of(**event):
            reply = await daemon.http.post("/v1/events", json=event, headers=bearer("cron-token"))
            return reply.status_code

        assert await status_of(type="named", payload={"who": "group:all"}) == 403
        assert await status_of(type="named", payload={"who": ["ana", "ben"]}) == 403
        assert await status_of(type="team", payload={"team": "all"}) == 403
        assert await status_of(type="either", payload={"all": True}) == 403
        assert await status_of(type="actor", actor="ben") == 403
        assert await status_of(type="fixed", payload={"who": "ana"}) == 202
        await daemon.settle()
        assert sorted((t.address, t.message.title) for t in mail.sent) == [
            ("ana@", "Fixed"),
            ("ben@", "Fixed"),
        ]


@pytest.mark.parametrize("later", ["board.unassigned", "board.added"])
@pytest.mark.parametrize(
    ("key", "is_withdrawn"), [("other", False), ("first", True), ("app", True)]
)
async def test_a_publish_key_withdraws_and_replaces_only_its_own_events(
    run, later, key, is_withdrawn
):
    keys = {name: {"token": f"{name}-token"} for name in ("first", "other", "app")}
    keys["app"]["role"] = "app"
    about = {"subject": DOCUMENT, "to": "ana", "channels": "mail", "payload": {"n": 1}}
    async with run(keys=keys) as daemon:
        event = await daemon.send(type="board.added", headers=bearer("first-token"), **about)
        await daemon.send(type=later, headers=bearer(f"{key}-token"), **about)
        assert (await daemon.fate(event))[0] == ("cancelled" if is_withdrawn else "held")
