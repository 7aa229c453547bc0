"""Templates: filters, missing values, limits, and values that stay text."""

from html import escape

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from daemon.catalog.definition import VersionDefinition
from daemon.catalog.event_text import RenderContext, declared_text
from daemon.catalog.formats import UserLocale
from daemon.catalog.links import LinkForm, Site, build_link
from daemon.catalog.templates import TemplateFailure
from daemon.catalog.types import TypeVersion
from daemon.model.errors import Invalid
from daemon.model.event import Event
from tests.catalog.support import saying

SITE = Site("Site", "https://app.test/base", "app")
SCENE = RenderContext(UserLocale("en", "UTC"), "en", SITE, None, {})
NIGHT = "2026-01-31T23:30:00Z"


def version(body, **settings):
    return TypeVersion(VersionDefinition.model_validate(saying("Title", body, **settings)), {})


def worded(declared, **payload):
    return declared_text(Event(id=1, created_at=0, payload=payload), declared, SCENE)


@pytest.mark.parametrize(
    ("language", "template", "value", "expected"),
    [
        ("en", "number", 1234.5, "1,234.5"),
        ("de", "number", 1234.5, "1.234,5"),
        ("en", "currency('EUR')", 3, "€3.00"),
        ("en", "percent", 0.25, "25%"),
        ("fr", "date('long')", NIGHT, "1 février 2026"),
        ("fr", "date('long')", "2026-01-31", "31 janvier 2026"),
        ("de", "time", NIGHT, "08:30"),
        ("de", "datetime", 0, "01.01.1970, 09:00:00"),
        ("en", "duration", 7200, "2 hours"),
        ("fr", "and_list", ["a", "b", "c"], "a, b et c"),
        ("en", "plural('# page', '# pages')", 0, "0 pages"),
        ("fr", "plural('# page', '# pages')", 0, "0 page"),
        ("pl", "plural('# plik', '# plików', few='# pliki')", 22, "22 pliki"),
    ],
)
def test_filters_follow_the_readers_language_and_zone(title, language, template, value, expected):
    assert title(f"{{{{ payload.v | {template} }}}}", language, "Asia/Tokyo", v=value) == expected


@pytest.mark.parametrize(
    "template",
    [
        "{{ payload.absent }}",
        "{{ payload.null }}",
        "{{ payload.absent.name }}",
        "{{ payload.null.name }}",
        "{{ payload.absent | date }}",
        "{{ payload.items }}{{ payload['values'] }}",
        "{% for each in payload.items %}x{% endfor %}{% for each in payload.null %}x{% endfor %}",
    ],
)
def test_a_missing_field_prints_as_nothing(title, template):
    assert title(f"[{template}]", null=None) == "[]"


def test_a_field_and_a_method_may_share_a_name(title):
    template = (
        "{{ payload.items }} {% for key, _ in payload.items() %}{{ key.upper() }}{% endfor %}"
    )
    assert title(template, items=3) == "3 ITEMS"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "ran"),
        ("{% for a in range(99999) %}{{ payload.long }}{% endfor %}", "longer than"),
        ("{{ '*' * payload.n }}", "too large"),
        ("{{ 9 ** payload.n }}", "too large"),
        ("{{ range(payload.n) | list }}", "too big"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "Recursion"),
        ("{{ payload.clear() }}", "SecurityError"),
        ("{{ payload.long.__class__() }}", "SecurityError"),
    ],
)
def test_a_slow_oversized_or_meddling_template_fails(title, template, cause):
    payload = {"n": 10**10, "long": "x" * 1000}
    with pytest.raises(Invalid, match=cause):
        title(template, **payload)
    with pytest.raises(TemplateFailure, match=cause):
        worded(version(template), **payload)


POSITIONS = [
    *("@", "a @ b", "**@**", "_@_", "~~@~~", "# @", "@\n===", "> @", "- @\n- b", "1. @"),
    *("`@`", "```\n@\n```", "    @", "[@](/to)", "![@](/to)", "|@|\n|-|\n|@|", "<b>@</b>"),
    "{% set kept %}@{% endset %}{{ kept }}",
    "{% macro show() %}@{% endmacro %}*{{ show() }}*",
    "{{ payload.v | safe }}",
]
MARKUP = st.lists(st.sampled_from([*"*_`[]()<>#|\\&!~-\n \"'a", "{{ 1 }}", "&amp;"]), min_size=1)


@pytest.mark.slow
@pytest.mark.parametrize("position", POSITIONS)
def test_a_value_stays_text_wherever_it_stands(position):
    declared = version(position.replace("@", "{{ payload.v }}"))
    plain = worded(declared, v="VALUE").body

    @given(MARKUP.map("".join))
    @example("[click](https://elsewhere.test) <script>1</script>\n\n# **big**")
    def check(value):
        body = worded(declared, v=value).body
        assert body.text == plain.text.replace("VALUE", value)
        assert body.html.replace("<br>", "") == plain.html.replace("VALUE", escape(value))
        assert [(s.style, s.url) for s in body.spans] == [(s.style, s.url) for s in plain.spans]

    check()


@pytest.mark.parametrize(
    ("template", "value", "link"),
    [
        ("/d/@", "a/b?c=) d", "https://app.test/base/d/a%2Fb%3Fc%3D%29%20d"),
        ("@", "https://other.test/?a=1", "https://other.test/?a=1"),
        ("@", "//other.test", "https://app.test/base/other.test"),
        ("@", "java\tscript:1", None),
        ("/d/@", None, None),
    ],
)
def test_a_value_in_a_link_is_escaped_and_a_missing_one_leaves_it_out(template, value, link):
    template = template.replace("@", "{{ payload.v }}")
    wording = worded(version(f"[here]({template})", link=template), v=value)
    assert build_link(wording.target, SITE, LinkForm.ABSOLUTE) == link
    assert (wording.body.text, [s.url for s in wording.body.spans]) == (
        "here",
        [link][: bool(link)],
    )
