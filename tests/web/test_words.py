import re

import pytest

from daemon.catalog.languages import OWN_LANGUAGES
from daemon.web.page_context import page_words


def blanks(language):
    table = page_words(language).table
    return {key: set(re.findall(r"\{(\w+)\}", str(phrase))) for key, phrase in table.items()}


@pytest.mark.parametrize("language", OWN_LANGUAGES[1:])
def test_a_translation_has_every_phrase_with_the_same_blanks(language):
    assert blanks(language) == blanks("en")
