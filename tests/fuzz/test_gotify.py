"""The bodies of Gotify's `POST /message`."""

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.strategies import (
    examples,
    form_bodies,
    in_any_charset,
    json_bodies,
    markdown,
    mostly,
    multipart_bodies,
    numerals,
    one,
    some_of,
    texts,
    urls,
    wrong_values,
)

extras = some_of(
    **{
        "client::display": some_of({"contentType": one("text/markdown", "text/plain")}),
        "client::notification": some_of(click=some_of({"url": urls}), bigImageUrl=urls),
        # The reply echoes what it does not understand.
        "home::other": texts | wrong_values,
    }
)
documents = some_of({"message": markdown, "extras": extras}, title=texts, priority=st.integers())
priorities = mostly(one("0", "5", "10"), numerals, one_in=3)
fields = some_of({"message": in_any_charset}, title=in_any_charset, priority=priorities)


@examples(30, long=2500)
@given(
    json_bodies(documents) | form_bodies(fields) | multipart_bodies(fields),
    mostly(st.just({}), fields),
)
def test_any_message_is_taken_or_refused(sender, body, query):
    sender.post("/message", body, query=query)
