"""Tracks the chats and topics that a bot has had updates from."""

from collections.abc import Iterable
from typing import Any

from telegram import Chat, ChatMember, Update

from daemon.channels.telegram.address import Address

MOST_REMEMBERED = 200


def readable(updates: Iterable[dict[str, Any]]) -> Iterable[Update]:
    """Parse `updates`, skipping any that the library cannot read: Telegram changes faster."""
    for update in updates:
        try:
            yield Update.de_json(update)
        except (AttributeError, KeyError, TypeError, ValueError):
            continue


def note_chat(chats: dict[str, str], update: Update) -> None:
    """Apply `update` to `chats`, which holds descriptions by address, the newest last."""
    if update.callback_query:  # Its message is the bot's own, and may be too old to be read.
        return
    chat, message, member = update.effective_chat, update.effective_message, update.my_chat_member
    if chat is None:
        return
    gone = member and member.new_chat_member.status in (ChatMember.LEFT, ChatMember.BANNED)
    if gone or (message and message.migrate_to_chat_id):
        for address in [known for known in chats if known.partition(":")[0] == str(chat.id)]:
            del chats[address]
        return
    _note(chats, str(chat.id), _describe(chat))
    # Outside forums, replies have a thread id too, but it is not a place to send to.
    if message and message.is_topic_message and message.message_thread_id:
        address = str(Address(str(chat.id), message.message_thread_id))
        created = (message.reply_to_message or message).forum_topic_created
        named = f'topic "{created.name}" in {_describe(chat)}' if created else None
        _note(chats, address, named or chats.get(address) or f"a topic in {_describe(chat)}")


def _note(chats: dict[str, str], address: str, description: str) -> None:
    chats.pop(address, None)
    # Strangers choose these names, and they are printed on a terminal.
    chats[address] = "".join(c if c.isprintable() else " " for c in description)
    if len(chats) > MOST_REMEMBERED:
        del chats[next(iter(chats))]


def _describe(chat: Chat) -> str:
    kind = "private chat with" if chat.type == Chat.PRIVATE else chat.type
    handle = f" (@{chat.username})" if chat.username else ""
    return f"{kind} {chat.effective_name or chat.id}{handle}"
