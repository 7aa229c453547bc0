"""Adds its events' files, and their buttons, to a rendered message."""

from dataclasses import replace

from daemon.catalog.buttons import ButtonMaker, question_status
from daemon.catalog.event_text import (
    EventText,
)
from daemon.catalog.languages import Words
from daemon.catalog.message_links import MessageLinks
from daemon.catalog.render_inputs import ChannelFormat, Content
from daemon.model.attachment import Button
from daemon.model.message import Message
from daemon.model.question import answer_ids

# With more, a digest only links to them: in a chat, each would be a message.
FILES_IN_A_DIGEST = 5


def with_files(
    message: Message,
    content: Content,
    links: MessageLinks,
    channel_format: ChannelFormat,
    words: Words,
) -> Message:
    events, stored = content.events, content.files
    files = [file for event in events for file in event.attachments]
    gone = (words.say("file_gone", file=f.name) for f in files if f.id in stored.missing)
    body = message.body.with_links([Button(line, None) for line in gone])
    is_linked = len(events) > 1 and links.external_url and channel_format.shows_links
    if is_linked and (len(files) > FILES_IN_A_DIGEST or not channel_format.sends_files):
        return replace(message, body=body)
    base_url = links.base_url(may_be_relative=not channel_format.shows_links)
    attachments = (
        attachment
        for event in events
        for attachment in links.attachments(event, stored, base_url, words, content.now)
    )
    return replace(message, body=body, attachments=tuple(attachments))


def with_buttons(
    message: Message, text: EventText, content: Content, maker: ButtonMaker, words: Words
) -> Message:
    event = content.events[0]
    question = content.render_data.question_of(event, content.now)
    is_open = question is None or question.is_open
    buttons = maker.buttons(text.actions, answer_ids(event.actions), is_open=is_open)
    return replace(
        message,
        buttons=buttons,
        page=maker.page_link(buttons, words),
        question_status=question_status(question, text.actions, content.render_data, words),
        # An answer acknowledges it, whereas an acknowledgement would leave it unanswered.
        acknowledgement=None if question and is_open else message.acknowledgement,
    )
