"""The Apprise API's JSON, forms and HTML."""

from hypothesis import given
from hypothesis import strategies as st

from tests.compat.support import TOKEN
from tests.fuzz.strategies import (
    Content,
    examples,
    form_bodies,
    html,
    in_any_charset,
    json_bodies,
    markdown,
    mostly,
    multipart_bodies,
    one,
    raw,
    some_of,
    texts,
    to_json,
    urls,
    words,
)

PATH = f"/notify/{TOKEN}"

notifications = some_of(
    {"body": in_any_charset | markdown},
    title=in_any_charset,
    type=mostly(one("info", "FAILURE", " warning"), words, one_in=10),
    format=one("text", "markdown", "html"),
    tag=texts | st.lists(texts, max_size=2),
    urls=texts,
    attach=urls | st.lists(urls | some_of(url=urls, filename=texts), max_size=2),
)
# `?:from=to` moves a field of the body.
mappings = st.dictionaries(
    one(":body", ":tag[0]", ":attach.0.url", ":attach", ":tag.²", ":", ":[", "format"),
    one("title", "body", "tag", "tags", "attachments", "urls", "", "html"),
    max_size=2,
)


@examples(30, long=2500)
@given(
    json_bodies(notifications) | form_bodies(notifications) | multipart_bodies(notifications),
    mostly(st.just({}), mappings, one_in=3),
    one("*/*", "application/json"),
)
def test_any_notification_is_taken_or_refused(sender, body, query, accept):
    sender.post(PATH, body, query=query, headers={"Accept": accept})


@examples(20)
@given(html)
def test_any_html_is_taken_or_refused(sender, source):
    document = to_json({"title": "Report", "body": source, "format": "html"})
    sender.post(PATH, Content("application/json", raw(document)))
