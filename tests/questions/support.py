YES_NO = [{"id": "yes", "label": "Yes"}, {"id": "no", "label": "No"}]
LOGS = {"label": "Logs", "url": "https://example.org/logs"}


async def ask(daemon, to=("ana", "ben"), title="Deploy?", **fields):
    return await daemon.send(title, to=to and list(to), **{"actions": YES_NO} | fields)


async def answer(daemon, name, event, choice):
    """The status of this person's answer."""
    path, session = f"/v1/events/{event}/answer", daemon.sessions[name]
    reply = await daemon.http.post(path, json={"answer": choice}, headers=session)
    await daemon.settle()
    return reply.status_code


async def state(daemon, event, *fields):
    found = await daemon.get(f"/v1/events/{event}/answer")
    return tuple(found[name] for name in fields or ("state", "answer", "by"))


async def inbox_item(daemon, name):
    return (await daemon.get("/v1/inbox", headers=daemon.sessions[name]))["items"][0]
