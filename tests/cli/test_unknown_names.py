"""A mistyped person or group never looks like success."""

TO = ("--to", "ana", "--to", "anna", "--to", "group:opps")


async def test_send_names_them_and_still_succeeds(daemon, tidings):
    ended = await tidings("send", "Hi", *TO)
    assert "no such recipient or group: anna, group:opps" in ended.complaint(0)
    assert "Unknown anna, group:opps" in (await tidings("events", "show", ended.out.strip())).words


async def test_wait_fails_though_others_got_it(daemon, tidings, chat):
    ended = await tidings("send", "Hi", "--to", "ana", "--to", "group:opps", "--wait")
    assert (ended.status, chat.titles) == (1, ["Hi"])
    assert "not sent to group:opps" in ended.err


async def test_sendmail_names_those_of_its_route(daemon, site, tidings):
    site.configure(routes=[{"to": ["ana", "group:opps"]}])
    await daemon.post("/v1/reload")
    ended = await tidings("sendmail", "root", input="Subject: Hi\n\nText\n")
    assert "no such recipient or group: group:opps" in ended.complaint(0)


async def test_known_names_leave_standard_error_empty(daemon, tidings):
    assert (await tidings("send", "Hi", "--to", "ana")).err == ""
