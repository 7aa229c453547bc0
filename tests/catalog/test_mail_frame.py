"""Filling in the default layout's cached frame gives the same mail as rendering it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.catalog.email_layout import DEFAULT_LAYOUT, render_email
from daemon.catalog.formats import UserLocale
from daemon.catalog.languages import Words
from daemon.catalog.links import Site
from daemon.catalog.templates import Template
from daemon.model.message import Acknowledgement
from daemon.testing.harness import make_message

SAME_SOURCE = Template(DEFAULT_LAYOUT.source, html=True)
texts = st.sampled_from(["", "Ana", "<b>\"R&D\"</b> {{ title }} {0} %s 'é'"])
urls = st.sampled_from([None, 'https://example.org/?a=1&b="2"'])
sites = st.builds(Site, texts, st.none(), st.none(), urls, st.sampled_from([None, "#aa3300"]))
messages = st.builds(
    make_message,
    texts.filter(bool),
    texts,
    title_is_derived=st.booleans(),
    link=urls,
    link_label=texts,
    recipient_name=texts,
    unsubscribe_url=urls,
    acknowledgement=st.none() | st.builds(Acknowledgement, texts, urls, texts),
)


@settings(max_examples=150)
@given(messages, sites, st.sampled_from(["en", "de-AT", "ar"]))
def test_for_any_message_and_tenant(message, site, language):
    rest = (site, None, Words(language, "fr"), UserLocale(language, "UTC"))
    assert render_email(message, DEFAULT_LAYOUT, *rest) == render_email(message, SAME_SOURCE, *rest)
