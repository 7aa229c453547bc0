"""An event's title, body and link in one language. The recipient plays no part in them."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any, NamedTuple

from daemon.catalog.formats import Reader
from daemon.catalog.languages import Words, best_language, same_language, translated
from daemon.catalog.links import LinkForm, Site, build_link
from daemon.catalog.markup import markdown_body, text_body
from daemon.catalog.types import TypeVersion
from daemon.model.event import Event
from daemon.model.message import Body
from daemon.model.recipient import Facts

_DERIVED_TITLE_LENGTH = 80


class Wording(NamedTuple):
    title: str
    body: Body
    language: str
    target: str | None = None
    """What `build_link` makes the link from."""
    button: str = ""
    title_is_derived: bool = False


class Scene(NamedTuple):
    """Everything beside the event that its wording depends on."""

    reader: Reader
    fallback_language: str
    site: Site
    actor_name: str | None
    subject_data: Mapping[str, Any]

    @classmethod
    def of(
        cls, event: Event, facts: Facts, reader: Reader, fallback_language: str, site: Site
    ) -> "Scene":
        data = facts.subject_data.get(event.subject, {}) if event.subject else {}
        return cls(reader, fallback_language, site, facts.actor_names.get(event.actor or ""), data)

    def link(self, target: str | None) -> str | None:
        return build_link(target, self.site, LinkForm.ABSOLUTE)


def template_variables(event: Event, scene: Scene) -> dict[str, Any]:
    someone = Words(scene.reader.language, scene.fallback_language).say("someone")
    data = {**event.payload, **scene.subject_data}
    return {
        "payload": event.payload,
        "actor": {"id": event.actor, "name": scene.actor_name or someone},
        "subject": {**data, "data": data, **(event.subject._asdict() if event.subject else {})}
        | ({} if event.subject else {"type": None, "id": None}),
        "tenant": {"id": event.tenant, "name": scene.site.name, "base_url": scene.site.base_url},
    }


def own_wording(event: Event, scene: Scene, label: str = "") -> Wording:
    """From the text that the event itself carries."""
    is_markdown = event.format == "markdown"
    body = markdown_body(event.body, scene.link) if is_markdown else text_body(event.body)
    title = event.title if event.title.strip() else label
    derived = not title and bool(body.text.strip())
    if derived:
        title = _first_words(body.text)
    title = title or event.type or scene.site.name
    return Wording(title, body, scene.reader.language, event.url, title_is_derived=derived)


def label_of(version: TypeVersion | None, scene: Scene) -> str:
    return translated(
        version.label if version else {}, scene.reader.language, scene.fallback_language
    )


def declared_wording(event: Event, version: TypeVersion, scene: Scene) -> Wording:
    """From its type's templates, unless the event has its own text. May raise `TemplateFailure`."""
    own = own_wording(event, scene, label_of(version, scene))
    if version.texts:
        language = best_language(version.texts, scene.reader.language, scene.fallback_language)
        # `pt` text keeps a Brazilian's number format, but plurals must follow the text.
        if not same_language(language, scene.reader.language):
            scene = scene._replace(reader=scene.reader._replace(language=language))
    variables, reader = template_variables(event, scene), scene.reader
    if version.link and not event.url:
        link = version.link.skeleton(variables, reader)
        own = own._replace(target=link.fill_url(link.text))
    if not version.texts:
        return own
    text = version.texts[language]
    title = event.title.strip() or text["title"].render(variables, reader).strip()
    body = own.body
    if not event.body:
        source = text["body"].skeleton(variables, reader)
        body = markdown_body(source.text, lambda url: scene.link(source.fill_url(url)), source.fill)
    button = text["button"].render(variables, reader).strip()
    return Wording(title or own.title, body, reader.language, own.target, button)


def _first_words(text: str) -> str:
    line = text.strip().partition("\n")[0][: _DERIVED_TITLE_LENGTH * 2]
    by_words = shorten(line, _DERIVED_TITLE_LENGTH, placeholder="…")
    return by_words if by_words != "…" else line[: _DERIVED_TITLE_LENGTH - 1] + "…"
