"""Renders a message as a whole email, for one recipient."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from importlib.resources import files
from typing import Any

from markupsafe import Markup, escape

from daemon.catalog.event_text import recipient_variables
from daemon.catalog.formats import UserLocale
from daemon.catalog.languages import Words, direction_of
from daemon.catalog.links import Site
from daemon.catalog.palette import DEFAULT_PALETTE, palette_of
from daemon.catalog.templates import Template
from daemon.model.message import Letter, Message
from daemon.model.recipient import Recipient

DEFAULT_LAYOUT = Template((files("daemon.catalog") / "mail.html").read_text("utf-8"), html=True)


# The default layout only asks whether each of these is empty, and inserts it.
_SLOTS = (
    *("title", "heading", "body", "link", "button"),
    *("acknowledge_url", "greeting", "unsubscribe_url"),
)
_SLOT_MARK = secrets.token_hex(8)


def layout_variables(
    message: Message, site: Site, reader: Recipient | None, words: Words, user_locale: UserLocale
) -> dict[str, Any]:
    return {
        **_shared_variables(site, words, user_locale.language),
        **_slot_values(message, words),
        "buttons": [{"label": each.label, "url": each.url} for each in message.buttons if each.url],
        "notes": _notes(message),
        "recipient": recipient_variables(reader, user_locale),
        "payload": message.events[-1].payload,
    }


def _shared_variables(site: Site, words: Words, language: str) -> dict[str, Any]:
    return {
        "acknowledge": words.say("acknowledge"),
        "sender": site.name,
        "logo": site.logo or "",
        "color": site.color or "",
        "palette": palette_of(site.color) if site.color else DEFAULT_PALETTE,
        "footer": words.say("sent_by", sender=site.name),
        "unsubscribe": words.say("unsubscribe"),
        "language": language,
        "direction": direction_of(language),
    }


def _slot_values(message: Message, words: Words) -> dict[str, Any]:
    name = message.recipient_name
    return {
        "title": message.title,
        "heading": "" if message.title_is_derived else message.title,
        "body": Markup(message.body.html),
        "link": message.own_link,
        "button": message.link_label,
        "acknowledge_url": message.acknowledgement and message.acknowledgement.url,
        "greeting": words.say("greeting", name=name) if name else "",
        "unsubscribe_url": message.unsubscribe_url,
    }


@lru_cache(256)
def _default_frame(
    site: Site, words_language: str, language: str, filled: tuple[bool, ...]
) -> tuple[str, ...]:
    """Return the default layout without buttons, as fixed texts and names of slots in turn."""
    marks = {
        name: f"{_SLOT_MARK}{name}{_SLOT_MARK}" if is_filled else ""
        for name, is_filled in zip(_SLOTS, filled, strict=True)
    }
    variables = _shared_variables(site, Words(words_language), language) | marks
    return tuple(DEFAULT_LAYOUT.render(variables, UserLocale(language, "UTC")).split(_SLOT_MARK))


def _in_default_layout(values: Mapping[str, Any], site: Site, words: Words, language: str) -> str:
    """Fill in the frame that many mails share."""
    filled = tuple(map(bool, map(values.get, _SLOTS)))
    pieces = list(_default_frame(site, words.language, language, filled))
    pieces[1::2] = map(escape, map(values.get, pieces[1::2]))
    return "".join(pieces)


def _notes(message: Message) -> list[str]:
    """Return how the question has ended, and what stands in for buttons that have no link."""
    return [each.label for each in message.button_links if not each.url]


def render_email(
    message: Message,
    layout: Template,
    site: Site,
    reader: Recipient | None,
    words: Words,
    user_locale: UserLocale,
) -> Letter:
    has_buttons = bool(message.buttons or message.question_status)
    if has_buttons and not {"buttons", "notes"} <= layout.variables:
        message = replace(message, render_letter=None).with_buttons_as_links()
    if layout is DEFAULT_LAYOUT and not has_buttons:
        variables = _slot_values(message, words)
        html = _in_default_layout(variables, site, words, user_locale.language)
    else:
        variables = layout_variables(message, site, reader, words, user_locale)
        # The limit on a template's output is for what the layout adds, however long the body is.
        html = layout.render(variables, user_locale, extra_length=len(message.body.html))
    paragraphs = [message.body.plain or message.title, variables["link"]]
    if message.buttons or message.question_status:
        paragraphs += [*variables["notes"], *(each.line for each in message.buttons if each.url)]
    if message.acknowledgement:
        paragraphs.append(message.acknowledgement.line)
    # Text that a publisher wrote goes as written. Only the catalog's gets a greeting.
    if len(message.events) > 1 or (message.events[0].declared and not message.events[0].body):
        paragraphs.insert(0, variables["greeting"])
    if message.unsubscribe_url:
        paragraphs.append(f"-- \n{words.say('unsubscribe')}: {message.unsubscribe_url}")
    return Letter("\n\n".join(filter(None, paragraphs)), html)
