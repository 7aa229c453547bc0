"""Renders a message as a whole email, for one recipient."""

from dataclasses import replace
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from daemon.catalog.event_text import recipient_variables
from daemon.catalog.formats import UserLocale
from daemon.catalog.languages import Words, direction_of
from daemon.catalog.links import Site
from daemon.catalog.palette import DEFAULT_PALETTE, palette_of
from daemon.catalog.templates import Template
from daemon.model.message import Letter, Message
from daemon.model.recipient import Recipient

DEFAULT_LAYOUT = Template((files("daemon.catalog") / "mail.html").read_text("utf-8"), html=True)


def layout_variables(
    message: Message, site: Site, reader: Recipient | None, words: Words, user_locale: UserLocale
) -> dict[str, Any]:
    name, sender = message.recipient_name, site.name
    return {
        "title": message.title,
        "heading": "" if message.title_is_derived else message.title,
        "body": Markup(message.body.html),
        "link": message.own_link,
        "button": message.link_label,
        "buttons": [{"label": each.label, "url": each.url} for each in message.buttons if each.url],
        "notes": _notes(message),
        "acknowledge": words.say("acknowledge"),
        "acknowledge_url": message.acknowledgement and message.acknowledgement.url,
        "greeting": words.say("greeting", name=name) if name else "",
        "recipient": recipient_variables(reader, user_locale),
        "sender": sender,
        "logo": site.logo or "",
        "color": site.color or "",
        "palette": palette_of(site.color) if site.color else DEFAULT_PALETTE,
        "footer": words.say("sent_by", sender=sender),
        "unsubscribe": words.say("unsubscribe"),
        "unsubscribe_url": message.unsubscribe_url,
        "language": user_locale.language,
        "direction": direction_of(user_locale.language),
        "payload": message.events[-1].payload,
    }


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
    if (message.buttons or message.question_status) and not {
        "buttons",
        "notes",
    } <= layout.variables:
        message = replace(message, render_letter=None).with_buttons_as_links()
    variables = layout_variables(message, site, reader, words, user_locale)
    paragraphs = [message.body.plain or message.title, message.own_link]
    if message.buttons or message.question_status:
        paragraphs += [*variables["notes"], *(each.line for each in message.buttons if each.url)]
    if message.acknowledgement:
        paragraphs.append(message.acknowledgement.line)
    # Text that a publisher wrote goes as written. Only the catalog's gets a greeting.
    if len(message.events) > 1 or (message.events[0].declared and not message.events[0].body):
        paragraphs.insert(0, variables["greeting"])
    if message.unsubscribe_url:
        paragraphs.append(f"-- \n{variables['unsubscribe']}: {message.unsubscribe_url}")
    # The limit on a template's output is for what the layout adds, however long the body is.
    html = layout.render(variables, user_locale, extra_length=len(message.body.html))
    return Letter("\n\n".join(filter(None, paragraphs)), html)
