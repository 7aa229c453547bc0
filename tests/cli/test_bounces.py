"""`tidings bounce` and `tidings bounces`."""

import pytest

from tests.bounces.support import ANA, report
from tests.support.people import reload
from tests.support.scripted import scripted_mail

pytestmark = pytest.mark.slow


async def test_a_report_is_piped_in_and_its_address_listed_and_cleared(
    site, daemon, tidings, providers
):
    mail = scripted_mail(to=ANA)
    await reload(site, daemon, channels=site.config["channels"] | {"mail": mail})
    await daemon.send("Hello", channels="mail")
    message = providers["mail"].sent[0].message
    path = f"bounces+{message.id.partition('-')[0]}.{message.signature}@example.org"
    assert await tidings("bounce", input=b"\xff no report" * 100_000) == (0, "", "")
    assert (await tidings("bounces")).out == "No address is blocked.\n"
    taken = await tidings("bounce", "--json", path, input=report("<1@x>"))
    assert (taken.status, taken.json) == (0, {"result": "blocked"})
    assert f"it has bounced: 550 5.1.1 <{ANA}>" in (await tidings("bounces", "list")).words
    assert (await tidings("bounces", "clear", ANA)).out == f"{ANA} gets mail again.\n"
    assert "not blocked" in (await tidings("bounces", "clear", ANA)).complaint(1)


async def test_whatever_goes_wrong_the_mail_server_is_told_to_try_again(daemon, tidings, tmp_path):
    for options, cause in [
        (("--url", daemon.url, "--token", "wrong"), "valid token"),
        (("--socket", tmp_path / "none.sock"), "no answer"),
        (("-C", tmp_path / "none.toml"), "No such file"),
        (("--url", "nonsense"), "--url must"),
    ]:
        assert cause in (await tidings("bounce", *options, input=report("<1@x>"))).complaint(75)
