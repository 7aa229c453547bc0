"""An event's title, body and link in one language."""

from collections.abc import Iterator, Mapping
from textwrap import shorten
from typing import Any, NamedTuple

from daemon.catalog.formats import UserLocale, duration_in_words
from daemon.catalog.languages import Words, best_language, same_language, translated
from daemon.catalog.links import LinkForm, Site, build_link, is_safe_link
from daemon.catalog.markup import join_bodies, markdown_body, text_body, with_paragraph
from daemon.catalog.tags import split_tags
from daemon.catalog.templates import OptionalPrefix
from daemon.catalog.types import TypeVersion
from daemon.model.bare_address import person_id
from daemon.model.event import AlertStatus, Event
from daemon.model.message import Body
from daemon.model.question import MOST_ACTIONS, Action
from daemon.model.recipient import Recipient, RenderData
from daemon.model.text import without_controls

_DERIVED_TITLE_LENGTH = 80


class EventText(NamedTuple):
    title: str
    body: Body
    language: str
    target: str | None = None
    """The URL or path of its link."""
    button: str = ""
    title_is_derived: bool = False
    actions: tuple[Action, ...] = ()
    """With their labels in its language. A link's `url` may be a path."""


class RenderContext(NamedTuple):
    """Everything besides the event that its text depends on."""

    user_locale: UserLocale
    fallback_language: str
    site: Site
    actor_name: str | None
    subject_data: Mapping[str, Any]
    lists_tags: bool = True
    """False for a channel that shows tags itself."""
    reader: Recipient | None = None
    """Only if the event's templates use the recipient."""

    @classmethod
    def of(
        cls,
        event: Event,
        render_data: RenderData,
        user_locale: UserLocale,
        fallback_language: str,
        site: Site,
    ) -> "RenderContext":
        data = render_data.subject_data.get(event.subject, {}) if event.subject else {}
        return cls(
            user_locale,
            fallback_language,
            site,
            render_data.actor_names.get(event.actor or ""),
            data,
        )

    def link(self, target: str | None) -> str | None:
        return build_link(target, self.site, LinkForm.ABSOLUTE)

    def path(self, target: str | None) -> str | None:
        return build_link(target, self.site, LinkForm.RELATIVE)


def recipient_variables(person: Recipient | None, user_locale: UserLocale) -> dict[str, Any]:
    """Return `recipient`. An address that is nobody's has only a language and a time zone."""
    return {
        "id": person and person_id(person.id),
        "name": person.name if person else "",
        "language": (person and person.language) or user_locale.language,
        "timezone": user_locale.timezone,
        "attributes": dict(person.attributes) if person else {},
    }


def template_variables(event: Event, render_context: RenderContext) -> dict[str, Any]:
    language = render_context.user_locale.text_language or render_context.user_locale.language
    someone = Words(language, render_context.fallback_language).say("someone")
    data = {**event.payload, **render_context.subject_data}
    return {
        "payload": event.payload,
        "recipient": recipient_variables(render_context.reader, render_context.user_locale),
        "actor": {"id": event.actor, "name": render_context.actor_name or someone},
        "subject": {**data, "data": data, **(event.subject._asdict() if event.subject else {})}
        | ({} if event.subject else {"type": None, "id": None}),
        "tenant": {
            "id": event.tenant,
            "name": render_context.site.name,
            "base_url": OptionalPrefix(render_context.site.base_url or ""),
        },
    }


def own_text(event: Event, render_context: RenderContext, label: str = "") -> EventText:
    """Return the text that the event itself carries. `label` stands in for a missing title."""
    title, source = without_controls(event.title), without_controls(event.body)
    if event.format == "markdown":
        body = markdown_body(source, render_context.link, path_of=render_context.path)
    else:
        body = text_body(source)
    title = title if title.strip() else label
    derived = not title and bool(body.text.strip())
    if derived:
        title = _first_words(body.text)
    file_name = event.attachments[0].name if event.attachments else None
    title = title or file_name or event.type or render_context.site.name
    language = render_context.user_locale.language
    return EventText(title, body, language, event.url, "", derived, event.actions)


def label_of(version: TypeVersion | None, render_context: RenderContext) -> str:
    return translated(
        version.label if version else {},
        render_context.user_locale.language,
        render_context.fallback_language,
    )


def declared_text(event: Event, version: TypeVersion, render_context: RenderContext) -> EventText:
    """Return the text from the type's templates, except where the event has its own.

    Raises `TemplateFailure`.
    """
    own = own_text(event, render_context, label_of(version, render_context))
    if version.definition.actions:
        own = own._replace(actions=tuple(_declared_actions(event, version, render_context)))
    if version.texts:
        language = best_language(
            version.texts, render_context.user_locale.language, render_context.fallback_language
        )
        if not same_language(language, render_context.user_locale.language):
            render_context = render_context._replace(
                user_locale=render_context.user_locale._replace(text_language=language)
            )
    variables, user_locale = template_variables(event, render_context), render_context.user_locale
    if version.link and not event.url:
        link = version.link.skeleton(variables, user_locale)
        own = own._replace(target=link.fill_url(link.text))
    if not version.texts:
        return own
    text = version.texts[language]
    title = without_controls(event.title).strip()
    title = title or without_controls(text["title"].render(variables, user_locale)).strip()
    body = own.body
    if not event.body:
        source = text["body"].skeleton(variables, user_locale)
        body = markdown_body(
            source.text,
            lambda url: render_context.link(source.fill_url(url)),
            lambda words: without_controls(source.fill(words)),
            lambda url: render_context.path(source.fill_url(url)),
        )
    button = without_controls(text["button"].render(variables, user_locale)).strip()
    derived = not title and own.title_is_derived
    language = user_locale.text_language or user_locale.language
    return EventText(title or own.title, body, language, own.target, button, derived, own.actions)


def _declared_actions(
    event: Event, version: TypeVersion, render_context: RenderContext
) -> Iterator[Action]:
    """Yield the event's actions, with its type's labels for answers, and perhaps its links."""
    locale, defined = render_context.user_locale, version.definition.actions
    labels = [
        translated(a.label, locale.language, render_context.fallback_language) for a in defined
    ]
    by_id = {action.id: label for action, label in zip(defined, labels, strict=True) if action.id}
    own = [
        action._replace(label=by_id.get(action.id or "", action.label)) for action in event.actions
    ]
    yield from own
    links = [(label, a.url) for a, label in zip(defined, labels, strict=True) if a.url]
    for label, source in links[: MOST_ACTIONS - len(own)] if event.has_type_actions else ():
        variables = template_variables(event, render_context)
        link = version.action_links[source].skeleton(variables, locale)
        if (url := link.fill_url(link.text)) and is_safe_link(url):
            yield Action(label, url)


def with_tags(text: EventText, event: Event, render_context: RenderContext) -> EventText:
    """Return the text with emoji before its title and the other tags after it, as in ntfy."""
    if not (event.shows_tags and render_context.lists_tags):
        return text
    emoji, others = split_tags(event.tags)
    title, body = text.title, text.body
    if emoji:
        title = f"{emoji} {title}"
        body = join_bodies([Body(f"{emoji} "), body]) if text.title_is_derived else body
    if others:
        words = Words(text.language, render_context.fallback_language)
        body = with_paragraph(body, words.say("tags", tags=", ".join(others)))
    return text._replace(title=title, body=body)


def with_alert_status(text: EventText, event: Event, render_context: RenderContext) -> EventText:
    """Return the text with the news that its alert has resolved, or is flapping."""
    if event.alert is None or event.alert.status is AlertStatus.FIRING:
        return text
    status, _, lasted, marks_title = event.alert
    words = Words(text.language, render_context.fallback_language)
    duration = duration_in_words(UserLocale(words.language, "UTC"), lasted or 0)
    body = with_paragraph(text.body, words.say(f"{status}_note", duration=duration))
    if not marks_title:
        return text._replace(body=body)
    title = words.say(str(status), title=text.title)
    return text._replace(title=title, body=body, title_is_derived=False)


def _first_words(text: str) -> str:
    line = text.strip().partition("\n")[0][: _DERIVED_TITLE_LENGTH * 2]
    by_words = shorten(line, _DERIVED_TITLE_LENGTH, placeholder="…")
    return by_words if by_words != "…" else line[: _DERIVED_TITLE_LENGTH - 1] + "…"
