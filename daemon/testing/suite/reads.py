"""Notes what a channel reads of a message. What it has never read, it cannot have sent."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from daemon.channels import Attachment, Button, Message

T = TypeVar("T")


class Reads:
    """What has been read of the messages that went through `watch`."""

    def __init__(self) -> None:
        self._read: set[object] = set()

    def watch(self, message: Message) -> Message:
        """Return a copy of the message that notes when its files and link targets are read."""
        message = replace(
            message,
            body=self._watched(message.body, "body", "spans", "html"),
            page=message.page and self._watched(message.page, "page", "url"),
            attachments=tuple(
                self._watched(each, each.file, "reader", "link", "local_url")
                for each in message.attachments
            ),
            buttons=tuple(
                self._watched(each, each, "url", "code", "answer") for each in message.buttons
            ),
        )
        return self._watched(message, "letter", "letter")

    @property
    def has_body_links(self) -> bool:
        return bool(self._read & {"body", "letter"})

    def has_file(self, attachment: Attachment) -> bool:
        return bool(self._read & {attachment.file, "page"})

    def has_button(self, button: Button) -> bool:
        return bool(self._read & {button, "page", "letter"})

    def _watched(self, value: T, key: object, *names: str) -> T:
        """Return a copy of a dataclass that notes `key` when one of these fields is read."""
        original: Any = value

        def get(instance: object, name: str) -> Any:
            if name in names:
                self._read.add(key)
            return object.__getattribute__(instance, name)

        base = type(original)
        subclass = type(base.__name__, (base,), {"__getattribute__": get, "__slots__": ()})
        copy: T = subclass(**{each.name: getattr(value, each.name) for each in fields(original)})
        return copy
