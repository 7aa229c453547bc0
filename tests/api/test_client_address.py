"""Whose address the log gives, with and without `server.forwarded_for_from`."""

import re

import pytest

from tests.support.site import bearer

pytestmark = pytest.mark.sqlite_only

PROXIES = {"server": {"forwarded_for_from": ["127.0.0.1", "10.0.0.0/8"]}}


@pytest.mark.parametrize(
    ("tables", "lines", "client"),
    [
        ({}, ["192.0.2.7"], "127.0.0.1"),
        ({"web": {"trusted_proxies": "127.0.0.1"}}, ["192.0.2.7"], "127.0.0.1"),
        ({"server": {"forwarded_for_from": "10.0.0.1"}}, ["192.0.2.7"], "127.0.0.1"),
        (PROXIES, [], "127.0.0.1"),
        (PROXIES, ["198.51.100.1, 192.0.2.7"], "192.0.2.7"),
        (PROXIES, ["198.51.100.1", "192.0.2.7,10.0.0.5"], "192.0.2.7"),
        (PROXIES, ["10.0.0.6, ::ffff:10.0.0.5"], "10.0.0.6"),
        (PROXIES, ["192.0.2.7, unknown"], "127.0.0.1"),
        (PROXIES, ["2001:DB8::1%any text"], "2001:db8::1"),
    ],
)
async def test_only_what_a_listed_proxy_wrote_is_believed(site, capfd, tables, lines, client):
    headers = [*bearer("wrong").items(), *(("X-Forwarded-For", line) for line in lines)]
    async with site.run(**tables) as daemon:
        await daemon.http.get("/v1/events", headers=headers)
    assert re.findall(r"token refused way=api client=(.*)", capfd.readouterr().err) == [client]


async def test_a_forwarded_address_neither_gives_nor_takes_the_right_to_sign_people_in(site):
    headers = {"Authorization": "", "Remote-User": "ana", "X-Forwarded-For": "192.0.2.7"}
    for trusted, status in ([], 401), (["192.0.2.7"], 401), (["127.0.0.1"], 200):
        web = {"trusted_proxies": trusted}
        async with site.run(**PROXIES, web=web, recipients={"ana": {}}) as daemon:
            assert (await daemon.http.get("/v1/me", headers=headers)).status_code == status
