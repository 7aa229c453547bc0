"""The messages that every candidate is given."""

from typing import NamedTuple

PEOPLE = 100
PUBLISHERS = 16
SENDER = "bench@example.org"


class Message(NamedTuple):
    person: str
    title: str
    body: str

    @property
    def address(self) -> str:
        return address_of(self.person)


def person(number: int) -> str:
    return f"p{number:06}"


def address_of(person: str) -> str:
    return f"{person}@example.org"


def message(number: int, people: int = PEOPLE) -> Message:
    body = f"The parcel of order {number} left our store today and should be with you by Friday."
    return Message(person(number % people), f"Order {number} has shipped", body)


def messages(count: int, people: int = PEOPLE) -> list[Message]:
    return [message(number, people) for number in range(count)]
