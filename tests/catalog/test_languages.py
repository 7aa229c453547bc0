"""Which of several languages a reader gets."""

import subprocess
import sys

import pytest

from daemon.catalog.languages import best_language
from daemon.ops.previews import list_types, preview_type


@pytest.mark.parametrize("language", ["zh-HK", "zh-MO", "zh-Hant", "zh-Hant-TW"])
def test_a_reader_of_traditional_chinese_gets_its_text_and_label(load, language):
    label = {"zh-CN": "简体", "zh-TW": "繁體"}
    setup = load({"t": {"label": label, "text": {tag: {"title": label[tag]} for tag in label}}})
    assert preview_type(setup, "t", language)[0].title == "繁體"
    assert list_types(setup, language)[0].label == "繁體"


@pytest.mark.parametrize(
    ("wanted", "available", "chosen"),
    [
        ("zh-HK", "zh zh-TW", "zh-TW"),
        ("zh-SG", "zh-TW zh-CN", "zh-CN"),
        ("zh", "zh-TW zh-CN", "zh-CN"),
        ("zh-TW", "en zh-CN", "zh-CN"),
        ("pt", "pt-PT pt-BR", "pt-BR"),
        ("pt-AO", "pt-BR pt-PT", "pt-PT"),
        ("pt-PT", "pt-BR pt", "pt"),
        ("sr-Latn-ME", "sr sr-Latn", "sr-Latn"),
        ("sr-RS", "sr-Latn sr-Cyrl", "sr-Cyrl"),
        ("nb", "en no", "no"),
        ("no", "en nn nb", "nb"),
        ("es-MX", "es es-419", "es-419"),
        ("es-419", "es-ES es-MX", "es-MX"),
        ("iw", "en he", "he"),
        ("uk", "ru en", "en"),
        ("en-US-GB", "fr en-GB en", "en"),
        ("ja", "fr de", "fr"),
    ],
)
def test_tags_match_by_language_script_and_region(wanted, available, chosen):
    assert best_language(available.split(), wanted) == chosen


def test_langcodes_is_not_loaded_while_there_is_no_choice_to_make():
    script = """
import sys, daemon.app
from daemon.catalog.languages import Words
print(Words("fr").language, Words("de-AT").language, "langcodes" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["fr", "de", "False"]
