"""After a slip in the config is put right, all that was accepted goes out or can be replayed."""

import asyncio

import pytest

from daemon.app import running_daemon
from daemon.channels import Outcome
from daemon.model.errors import CannotStart
from tests.catalog.support import DOCUMENT, declare, saying
from tests.support.people import DAY, HOUR, got, own_events, reload, replay
from tests.support.scripted import FAULT, scripted
from tests.support.site import eventually

ANA = {"addresses": {"mail": "ana@"}, "groups": ["ops"]}
WHOLE = {
    "channels": {"mail": scripted()},
    "recipients": {"ana": ANA},
    "groups": {"all": {"members": ["group:ops"]}},
    "routes": [{"types": "job", "to": "group:all"}],
}
SLIPS = {
    "channel": {"channels": {}},
    "person": {"recipients": {}},
    "address": {"recipients": {"ana": {"groups": ["ops"]}}},
    "membership": {"recipients": {"ana": {"addresses": {"mail": "ana@"}}}},
    "group": {"groups": {}},
    "route": {"routes": []},
    "everything": {table: type(whole)() for table, whole in WHOLE.items()},
}


@pytest.fixture
def mail(providers):
    return providers["mail"]


@pytest.mark.slow
@pytest.mark.parametrize("slip", SLIPS)
async def test_what_was_missing_for_a_while_costs_no_message(site, mail, slip):
    mail.next += [FAULT, Outcome.try_later("450")]
    async with site.run(**WHOLE) as daemon:
        soon, later = (daemon.clock.now() + seconds for seconds in (60, 2 * HOUR))
        for title, send_at in [("Failed", None), ("Retried", None), ("Held", soon), ("Done", None)]:
            await daemon.send(title, type="job", send_at=send_at)
        await reload(site, daemon, **SLIPS[slip])
        await daemon.send("Meanwhile", type="job")
        await daemon.send("Scheduled meanwhile", type="job", send_at=later)
        await daemon.advance(HOUR)
        await reload(site, daemon, **WHOLE)
        assert "Meanwhile" not in mail.titles
        assert await own_events(daemon, "dead_letters")
        await replay(daemon)
        assert sorted(mail.titles) == ["Done", "Failed", "Held", "Meanwhile", "Retried"]
        await daemon.advance(HOUR)
        assert mail.titles[5:] == ["Scheduled meanwhile"]
        inbox = (await daemon.get("/v1/recipients/ana/inbox"))["items"]
        assert sorted(row["title"] for row in inbox) == sorted(mail.titles)


async def test_a_slip_is_noticed_across_restarts_and_made_up_for_once(site, mail):
    for tables in (WHOLE, SLIPS["everything"], WHOLE, SLIPS["everything"], WHOLE):
        async with site.run(**tables) as daemon:
            await daemon.send("Hello", type="job")
            await replay(daemon)
    assert mail.titles == ["Hello"] * 5


async def test_a_large_audience_is_made_up_for_whole(site):
    people = [
        {"id": f"p{n}", "addresses": {"mail": f"{n}@"}, "groups": ["ops"]} for n in range(600)
    ]
    async with site.run(**WHOLE) as daemon:
        await daemon.put("/v1/recipients", people)
        await reload(site, daemon, channels={})
        await daemon.send("Meanwhile", type="job")
        await reload(site, daemon, **WHOLE)
        assert (await daemon.stats("mail"))["dead"] == 601


@pytest.mark.parametrize("why_not", ["cancelled", "new", "long ago", "disabled", "opted out"])
async def test_nothing_is_made_up_for_that_was_no_slip(site, why_not):
    async with site.run(**WHOLE | (SLIPS["channel"] if why_not == "new" else {})) as daemon:
        off = {"mail": scripted(enabled=False)} if why_not == "disabled" else {}
        await reload(site, daemon, channels=off)
        event = await daemon.send("Meanwhile", type="job", send_at=daemon.clock.now() + 60)
        if why_not == "cancelled":
            await daemon.post("/v1/events/cancel", {"ids": [event]})
        if why_not == "opted out":
            await daemon.put("/v1/recipients/ana/preferences", {"job": False})
        await daemon.advance(6 * DAY if why_not == "long ago" else HOUR)
        await reload(site, daemon, **WHOLE)
        assert (await daemon.stats("mail"))["dead"] == 0


@pytest.mark.parametrize("slip", ["channel", "person", "address", "membership", "group"])
async def test_a_step_that_fell_due_meanwhile_can_be_replayed(site, mail, slip):
    route = {"types": "alert", "to": [], "escalate": [{"after": "5m", "to": "group:all"}]}
    async with site.run(**WHOLE | {"routes": [route]}) as daemon:
        await daemon.send("Down", type="alert")
        await reload(site, daemon, **SLIPS[slip])
        await daemon.advance(300)
        await reload(site, daemon, **WHOLE | {"routes": [route]})
        await replay(daemon)
        assert got(mail) == [("ana@", "Down")]


async def test_a_type_that_lacked_its_audience_for_a_while_can_be_replayed(site, mail):
    whole = {"payslip": saying("Payslip", to="{{ payload.who }}")}
    declare(site, whole)
    async with site.run(**WHOLE) as daemon:
        declare(site, {"payslip": saying("Payslip")})
        await reload(site, daemon)
        await daemon.send(type="payslip", payload={"who": "ana"})
        declare(site, whole)
        await reload(site, daemon)
        await replay(daemon)
        assert mail.titles == ["Payslip"]


@pytest.mark.parametrize("how", ["by id", "by subject", "by a later event"])
async def test_what_was_cancelled_meanwhile_stays_so_though_it_had_no_delivery(site, mail, how):
    declare(site, {"job": saying("Job"), "off": saying("Off", cancels=["job"])})
    async with site.run(**WHOLE) as daemon:
        await reload(site, daemon, **SLIPS["everything"])
        event = await daemon.send(type="job", subject=DOCUMENT, send_at=daemon.clock.now() + HOUR)
        if how == "by a later event":
            await daemon.send(type="off", subject=DOCUMENT)
        else:
            which = {"ids": [event]} if how == "by id" else {"subjects": [DOCUMENT]}
            await daemon.post("/v1/events/cancel", which)
        await reload(site, daemon, **WHOLE)
        await daemon.advance(HOUR)
        assert (await daemon.deliveries(event), mail.titles) == ([], [])


@pytest.mark.sqlite_only
async def test_a_file_that_is_saved_in_two_parts_is_not_loaded_in_between(site, mail, monkeypatch):
    monkeypatch.setattr("daemon.ops.reloader._LOOK_SECONDS", 0.01)
    monkeypatch.setattr("daemon.ops.reloader.SHRUNK_SECONDS", 1.0)
    site.configure(server={"auto_reload": True})
    async with site.run(**WHOLE) as daemon:
        whole = site.path.read_text()
        site.path.write_text(whole[: whole.index("[channels.mail]")])
        await asyncio.sleep(0.2)
        await daemon.send("In between", type="job")
        assert got(mail) == [("ana@", "In between")]
        assert await eventually(lambda: not daemon.services.current.setup.channels)


@pytest.mark.sqlite_only
async def test_a_configured_state_folder_is_not_run_without_its_config(site, monkeypatch):
    async with site.run(**WHOLE):
        pass
    monkeypatch.setenv("TIDINGS_SERVER__STATE_DIR", str(site.state_dir))
    monkeypatch.setenv("TIDINGS_SERVER__LISTEN", "127.0.0.1:0")
    with pytest.raises(CannotStart, match=f"--config {site.path}") as refusal:
        async with running_daemon(None, site.clock):
            pass
    marker = site.state_dir / "last-config"
    assert str(marker) in str(refusal.value)
    marker.unlink()
    async with running_daemon(None, site.clock) as services:
        assert services.current.setup.config.routes[0].unaddressed
