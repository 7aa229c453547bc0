"""Shows an event's tags as ntfy's apps do: an emoji's name as that emoji, and the rest listed."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple


class ShownTags(NamedTuple):
    emoji: str
    others: list[str]


def split_tags(tags: Iterable[str]) -> ShownTags:
    known, tags = _emoji_by_name(), list(tags)
    return ShownTags(
        "".join(known.get(tag, "") for tag in tags), [t for t in tags if t not in known]
    )


@cache
def _emoji_by_name() -> dict[str, str]:
    import emoji  # here, since its table takes megabytes

    qualified = emoji.STATUS["fully_qualified"]
    return {
        name.strip(":"): character
        for field in ("en", "alias")  # An alias, which is GitHub's name and so ntfy's, wins.
        for character, data in emoji.EMOJI_DATA.items()
        for name in (data.get("alias", ()) if field == "alias" else [data["en"]])
        if data["status"] <= qualified
    }
