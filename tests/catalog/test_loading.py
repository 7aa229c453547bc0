"""What a type file is refused for."""

import pytest

from daemon.config.problems import ConfigError
from tests.catalog.support import declare, saying

NAMED = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
FAILS_IN_FRENCH = {"en": {"title": "Fine"}, "fr": {"title": "{{ payload.n | date }}"}}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (saying("Hi", cancels=["tt"]), ['"t".cancels', "tt"]),
        (saying("Hi", schema=NAMED, example={"name": 7}), ['"t".example', "payload.name"]),
        ({"text": FAILS_IN_FRENCH, "example": {"n": "x"}}, ["text.fr", "does not render"]),
        (saying("{{ payload.nmae }}", schema=NAMED), ["text.en.title", "payload.nmae", "name"]),
        (saying("Hi", "{{ recipient.mail }}"), ["text.en.body", "recipient"]),
        (saying("Hi", link="/{{ actor.email }}"), ['"t".link', "actor.email"]),
        (saying("Hi", to=["{{ user }}"]), ["to[0]", "user"]),
        (saying("Hi", schema=NAMED, only_if={"state": "x"}), ["only_if", "payload.state"]),
        (saying("{{ 1 | shout }}"), ["text.en.title", "shout"]),
        (saying("{% if %}"), ["text.en.title", "line 1"]),
        (saying("Hi", schema={"type": "thing"}), ["schema.type"]),
        (saying("Hi", schema={"properties": {"a": {"$ref": "#/$defs/a"}}}), ["#/$defs/a"]),
        (saying("Hi", schema={"properties": {"a": {"$ref": "other.json"}}}), ["other.json"]),
        (saying("Hi", debounse="1m"), ["debounse", "debounce"]),
        (saying("Hi", debounce="1h", debounce_max="1m"), ["debounce_max"]),
        (saying("Hi", versions={"1": saying("Old")}), ["versions.1"]),
        (saying("Hi", version=2, versions={"1": saying("{{ x }}")}), ["versions.1.text.en"]),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_key(load, table, words):
    with pytest.raises(ConfigError) as refusal:
        load({"t": table})
    for word in ("types.toml", *words):
        assert word in str(refusal.value)


def test_a_duplicate_type_names_both_files(site, load):
    declare(site, {"t": saying("One")}, file="first")
    with pytest.raises(ConfigError, match=r"types\.toml.*already declared in .*first\.toml"):
        load({"t": saying("Two")})


def test_the_daemons_own_types_cannot_be_declared(load):
    with pytest.raises(ConfigError, match="cannot start with"):
        load({"tidings.mine": saying("Hi")})


def test_a_schema_may_refer_to_its_own_parts(load):
    schema = {"$defs": {"n": NAMED}, "properties": {"user": {"$ref": "#/$defs/n"}}}
    assert "t" in load({"t": saying("{{ payload.user.name }}", schema=schema)}).catalog.types


def test_a_mail_layout_with_an_unknown_variable_is_refused(site, load):
    (site.folder / "mail.html").write_text("{{ bodyy }}")
    with pytest.raises(ConfigError, match=r"server\.mail_template.*bodyy"):
        load({"t": saying("Hi")}, mail_template="mail.html")
