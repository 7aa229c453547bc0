"""Languages and the mail layout."""

import re
from importlib.resources import files

import pytest

from daemon.catalog.languages import OWN_LANGUAGES, Words
from daemon.ops.previews import preview_type
from tests.catalog.support import saying


def mail_html(setup, name, language="en"):
    return preview_type(setup, name, language, {"v": "<i>"})[1].html


@pytest.mark.parametrize(
    ("wanted", "used"), [("pt-BR", "pt"), ("en-GB", "en-GB"), ("en-US", "en"), ("ja", "de")]
)
def test_a_language_falls_back_to_its_parent_and_then_to_the_servers(load, wanted, used):
    texts = {language: {"title": language} for language in ("en", "en-GB", "pt", "de")}
    assert preview_type(load({"t": {"text": texts}}, language="de"), "t", wanted)[0].title == used


@pytest.mark.parametrize("language", OWN_LANGUAGES[1:])
def test_the_daemons_words_are_complete_and_marked_as_machine_translations(language):
    def blanks(words):
        return {key: set(re.findall(r"{\w+}", str(text))) for key, text in words.table.items()}

    assert blanks(Words(language)) == blanks(Words("en"))
    source = (files("daemon.catalog") / "words" / f"{language}.toml").read_text("utf-8")
    assert source.startswith("# Machine translation")


def test_the_default_mail_greets_and_has_one_button(load):
    html = mail_html(load({"t": saying("{{ payload.v }}", "**Bold**", link="/x")}), "t")
    assert "Hello Ben," in html
    assert re.findall('class="button" href="(.*?)"', html) == ["https://n.test/x"]
    assert "<strong>Bold</strong>" in html
    assert "<i>" not in html
    assert "prefers-color-scheme:dark" in html


def test_a_mail_runs_in_the_direction_of_its_text(load):
    setup = load({"both": {"text": {"ar": {"title": "مرحبا"}}}, "english": saying("Hello")})
    assert '<html lang="ar" dir="rtl">' in mail_html(setup, "both", "ar")
    assert '<html lang="en" dir="ltr">' in mail_html(setup, "english", "ar")


def test_the_operator_and_a_type_can_replace_the_layout(site, load):
    (site.folder / "types").mkdir()
    (site.folder / "site.html").write_text("site {{ payload.v }}")
    (site.folder / "types/own.html").write_text("own {{ body }}")
    types = {"a": saying("A"), "b": saying("B", "Hi", mail_template="own.html")}
    setup = load(types, mail_template="site.html")
    assert (mail_html(setup, "a"), mail_html(setup, "b")) == ("site &lt;i&gt;", "own <p>Hi</p>")
