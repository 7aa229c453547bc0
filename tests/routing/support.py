def heard(provider, name):
    """The titles that have arrived at a person's address."""
    return [each.message.title for each in provider.sent if each.address == f"{name}@"]


async def inbox_titles(daemon, name):
    return [row["title"] for row in (await daemon.get(f"/v1/recipients/{name}/inbox"))["items"]]
