"""Slack's and Mattermost's incoming webhooks. The last part of the path is the token."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field
from starlette.responses import PlainTextResponse, Response

from daemon.api.compat.call import Call, Failure, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.fields import Fields, GoStruct, Items, Lenient, json_object, read_fields
from daemon.api.uploads import store_files
from daemon.model.computing import compute, count_steps
from daemon.model.errors import Invalid

_ERRORS = {
    400: "invalid_payload",
    401: "invalid_token",
    403: "action_prohibited",
    429: "rate_limited",
}
_BRACKETED = re.compile(r"<([a-z]+:[^\s<>|]+|[!@#][^\s<>|]+)(?:\|([^<>]*))?>")


class _Block(Lenient):
    """Any piece of Block Kit: a block, one of its elements, or a text object."""

    type: str = ""
    text: "str | _Block" = ""
    url: str = ""
    image_url: str = ""
    fields: Items["_Block"] = Field(default_factory=list)
    elements: Items["_Block"] = Field(default_factory=list)
    accessory: "_Block | None" = None

    def model_post_init(self, context: Any) -> None:
        count_steps(2)  # Three bytes can be a block.

    @property
    def words(self) -> str:
        return self.text if isinstance(self.text, str) else self.text.words


class _Field(GoStruct):
    title: str = ""
    value: Any = ""


class _Attachment(GoStruct):
    title: str = ""
    title_link: str = ""
    pretext: str = ""
    text: str = ""
    fallback: str = ""
    footer: str = ""
    image_url: str = ""
    fields: Items[_Field] = Field(default_factory=list)
    actions: Items[_Block] = Field(default_factory=list)
    blocks: Items[_Block] = Field(default_factory=list)


class _Post(GoStruct):
    text: str = ""
    channel: str = ""
    blocks: Items[_Block] = Field(default_factory=list)
    attachments: Items[_Attachment] = Field(default_factory=list)


class _PostParser:
    """Walks a post. Its first heading becomes the title; links are gathered for the end."""

    def __init__(self) -> None:
        self.title = ""
        self.links: list[tuple[str, str]] = []
        self.images: list[str] = []
        self.has_controls = False

    def paragraphs(self, post: _Post) -> Iterator[str]:
        yield post.text
        yield from map(self._block, post.blocks)
        for attachment in post.attachments:
            yield from self._attachment(attachment)

    def _attachment(self, given: _Attachment) -> Iterator[str]:
        self.links.append((given.title or "Link", given.title_link))
        self.images.append(given.image_url)
        fields = (": ".join(filter(None, [f.title, str(f.value)])) for f in given.fields)
        content = [given.text, "\n".join(fields), *map(self._block, given.blocks + given.actions)]
        yield given.pretext
        yield self._heading(given.title)
        yield from content if given.title or any(content) else [given.fallback]
        yield given.footer

    def _block(self, block: _Block) -> str:
        self.images.append(block.image_url)
        if block.type == "header":
            return self._heading(block.words)
        if block.type == "link":
            return f"<{block.url}|{block.words}>"
        if block.url:
            self.links.append((block.words or "Link", block.url))
            return ""
        if block.type.endswith(("button", "select", "picker")):
            self.has_controls = True
            return ""
        inner = [*block.fields, *block.elements, *filter(None, [block.accessory])]
        between = "" if block.type == "rich_text_section" else "\n"
        return between.join(filter(None, [block.words, *map(self._block, inner)]))

    def _heading(self, words: str) -> str:
        if self.title:
            return words
        self.title = words
        return ""


def _convert_markup(text: str, *, is_markdown: bool = False) -> str:
    """Return `text` with Slack's `<url|label>`, `<!channel>` and three entities written out."""

    def convert(found: re.Match[str]) -> str:
        target, label = found.groups()
        if target[0] in "!@#":
            return label or target.replace("!", "@", 1)
        if is_markdown:
            return f"[{label or target}](<{target}>)"
        return f"{label} ({target})" if label and label != target else target

    text = _BRACKETED.sub(convert, text)
    if is_markdown:
        return text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


async def _post(call: Call, *, is_markdown: bool) -> Response:
    grant = call.grant(call.parts["token"])
    fields = await read_fields(call.request)
    draft = await compute(_draft, fields, type_for(grant), is_markdown, size=fields.size)
    draft.files = await store_files(call.request, grant.tenant)
    await publish(call.services, grant, draft)
    return PlainTextResponse("ok")


def _draft(fields: Fields, event_type: str, is_markdown: bool) -> Draft:
    legacy = fields.values.get("payload")
    post = _Post.model_validate(
        json_object(legacy.encode()) if isinstance(legacy, str) else fields.values
    )
    parser = _PostParser()
    text, *paragraphs = map(str.strip, parser.paragraphs(post))
    # Beside blocks, senders repeat one of them as the text for a lock screen.
    is_repeat = text == parser.title or text in paragraphs
    body = "\n\n".join(filter(None, paragraphs if is_repeat else [text, *paragraphs]))
    draft = Draft(
        event_type,
        title=_convert_markup(parser.title),
        body=_convert_markup(body, is_markdown=is_markdown),
        is_markdown=is_markdown,
        tags=[post.channel],
    )
    for label, url in parser.links:
        draft.offer_link(_convert_markup(label), url)
    for url in parser.images:
        draft.list_link("Image", url)
    if parser.has_controls:
        draft.leave_out("buttons and menus that open no link")
    if not (draft.title or draft.body or draft.links):
        raise Invalid("no_text")
    return draft


def _error_response(failure: Failure) -> Response:
    """Return Slack's error code, which senders compare, with the cause in a header."""
    status, words, _ = failure
    code = words if words == "no_text" else _ERRORS.get(status, words)
    cause = words.encode("unicode_escape").decode()
    return PlainTextResponse(code, 403 if status == 401 else status, {"Tidings-Error": cause})


PROTOCOL = Protocol(
    [
        ("POST PUT", "/services/(.+/)?(?P<token>[^/]+)", partial(_post, is_markdown=False)),
        ("POST PUT", "/hooks/(?P<token>[^/]+)", partial(_post, is_markdown=True)),
    ],
    _error_response,
)
