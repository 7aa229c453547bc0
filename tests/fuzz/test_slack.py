"""The bodies of Slack's and Mattermost's incoming webhooks."""

from hypothesis import given
from hypothesis import strategies as st

from tests.compat.support import TOKEN
from tests.fuzz.strategies import (
    examples,
    filled,
    form_bodies,
    joined,
    json_bodies,
    json_texts,
    markdown,
    multipart_bodies,
    one,
    some_of,
    texts,
    urls,
    wrong_values,
)

mrkdwn = joined(
    texts | filled("<{}|{}>", urls, texts) | one("<!here>", "<@U1|ana>", "<#C1>", "<|>", "<a:b|>"),
    most=3,
)
text_objects = some_of({"type": one("mrkdwn", "plain_text"), "text": mrkdwn})
elements = text_objects | some_of(
    {"type": one("button", "link", "image", "static_select")},
    text=texts | text_objects,
    url=urls,
    image_url=urls,
)
few_elements = st.lists(elements, max_size=2)
blocks = st.lists(
    st.one_of(
        some_of({"type": one("header", "section"), "text": text_objects}, accessory=elements),
        some_of({"type": st.just("section"), "fields": few_elements}),
        some_of({"type": one("actions", "context", "rich_text_section"), "elements": few_elements}),
    ),
    max_size=2,
)
attachments = some_of(
    title=mrkdwn,
    title_link=urls,
    text=markdown,
    fallback=texts,
    image_url=urls,
    fields=st.lists(some_of(title=texts, value=texts | wrong_values), max_size=2),
    actions=few_elements,
)
posts = st.one_of(
    some_of({"text": mrkdwn | markdown}, channel=texts),
    some_of({"blocks": blocks}, text=mrkdwn),
    some_of({"attachments": st.lists(attachments, min_size=1, max_size=2)}, blocks=blocks),
)
legacy = some_of({"payload": json_texts(posts)})


@examples(30, long=2500)
@given(
    one(f"/services/T0/B0/{TOKEN}", f"/hooks/{TOKEN}"),
    json_bodies(posts) | form_bodies(legacy) | multipart_bodies(legacy),
)
def test_any_post_is_taken_or_refused(sender, path, body):
    sender.post(path, body)
