"""Many alerts, updates and mutes. Each case is given a share of its full size."""

from typing import Any

from benchmarks.programs import until
from benchmarks.stalls.inputs import Load
from benchmarks.stalls.site import Site
from benchmarks.stalls.work import SiteMaker, import_people, usual_site
from benchmarks.tidings import EVERYONE

_FOLLOWED = 2000


def _hosts(share: float, status: str = "firing") -> list[dict[str, Any]]:
    return [
        {
            "status": status,
            "labels": {"alertname": "Down", "host": f"{number:0200}"},
            "annotations": {"summary": "word " * 700},
        }
        for number in range(int(share * _FOLLOWED))
    ]


async def _report(site: Site, alerts: list[dict[str, Any]]) -> None:
    await site.daemon.call("POST", "/v1/inbound/alertmanager", {"alerts": alerts})


async def _one_group(site: Site, share: float) -> None:
    firing, resolved = _hosts(share), _hosts(share, "resolved")
    await _report(site, firing)
    await _report(site, firing)
    await site.daemon.call("GET", "/v1/alerts")
    await _report(site, [resolved[0], *firing[1:]])
    await _report(site, resolved)
    await site.until_sent()


async def _many_groups(site: Site, share: float) -> None:
    await site.daemon.call("POST", "/v1/channels/tg/pause")
    for alert in _hosts(share):
        await _report(site, [alert])
    await _report(site, _hosts(share, "resolved"))

    async def all_are_told() -> bool:
        return not (await site.daemon.call("GET", "/v1/alerts?limit=1"))["items"]

    await until(all_are_told)


async def _muted(site: Site, share: float) -> None:
    for number in range(int(share * 50)):
        for what in ({"alerts": [f"*0*0*0*{number:02}}}"]}, {"types": [f"t{number}.*"]}):
            await site.daemon.call("POST", "/v1/mutes", {**what, "duration": "1h"})
    await _report(site, _hosts(share))
    await site.daemon.call("GET", "/v1/alerts")
    events = [{"title": "T", "to": "ana", "channels": "inbox"}] * int(share * 1000)
    await site.daemon.call("POST", "/v1/events/batch", events)


async def _batches(site: Site, share: float) -> None:
    numbers, to_ana = range(int(share * 200)), {"to": "ana", "channels": ["mail", "inbox"]}
    first = (await site.daemon.call("POST", "/v1/events", {"title": "T", **to_ana}))["id"]
    for events in (
        [{"title": str(n), "replaces": first} for n in numbers],
        [{"title": "T", "alert": {"key": f"k{n}"}, **to_ana} for n in numbers],
        [{"alert": {"key": f"k{n}", "status": "resolved"}} for n in numbers],
    ):
        await site.daemon.call("POST", "/v1/events/batch", events)
    await site.until_sent()


async def _to_everyone(site: Site, share: float) -> None:
    await import_people(site, share)
    await site.daemon.call("POST", "/v1/channels/mail/pause")
    audience = {"to": EVERYONE, "channels": ["inbox", "mail"]}
    for status in ("firing", "resolved"):
        await site.daemon.publish(
            {"title": "T", "alert": {"key": "k", "status": status}} | audience
        )
        await site.until_sent()
        await site.daemon.call("GET", "/v1/alerts")


ALERTS: dict[str, tuple[SiteMaker, Load]] = {
    "Alerts: 2,000 in one group fire, repeat and resolve": (usual_site, _one_group),
    "Alerts: 2,000 that came one by one resolve at once": (usual_site, _many_groups),
    "Alerts: 2,000, and a batch of events, against 100 mutes": (usual_site, _muted),
    "Alerts: batches of 200 updates, firings and resolves": (usual_site, _batches),
    "Alerts: one to 100,000 people fires and resolves": (usual_site, _to_everyone),
}
