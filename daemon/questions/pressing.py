"""Takes the press of an answer's button in a chat, where others than its addressee may press."""

from contextlib import suppress
from functools import partial

from daemon.catalog.buttons import AnswerCode, question_status
from daemon.channels.instance import ChannelInstance
from daemon.loading import CurrentSetup
from daemon.model.clock import Clock
from daemon.model.question import answer_ids
from daemon.questions.answering import Addressed, Reworded, answer, resolve_code, was_asked
from daemon.store import Store, Transaction

_MOST_WITH_ONE_ADDRESS = 20


async def press(
    store: Store, current: CurrentSetup, clock: Clock, channel: str, signed: str, address: str
) -> str | None:
    """Answer for whoever has this address, if they may. Returns what to tell them."""
    code = AnswerCode.verify(current.identity.signer, signed)
    instance = current.setup.channels.get(channel)
    if code is None or code.choice is None or instance is None:
        return None
    if (sent := await store.read(lambda tx: resolve_code(tx, code))) is None:
        return None
    owners: list[str] = []
    if not _is_addressee(sent, instance, address):
        owners = await store.read(
            partial(_owners, sent.event.tenant, instance, address), is_long=True
        )

    def work(tx: Transaction) -> Addressed | None:
        if (found := resolve_code(tx, code)) and not _is_addressee(found, instance, address):
            found = _for_group_member(tx, found, owners)
        if found:
            choice = answer_ids(found.event.actions)[code.choice or 0]
            answer(tx, found.event, choice, found.person, channel, clock.now())
        return found

    try:
        allowed, refusal = await store.write(work), "not_asked"
    except Reworded:
        allowed, refusal = None, "question_reworded"

    def reply(tx: Transaction) -> str:
        renderer, (_, event, person) = current.renderer, allowed or sent
        data = tx.render_data(event.tenant, [event])._replace(subject_data={})
        locale = renderer.user_locale(person, data.tenant, instance.settings.language)
        words = renderer.words(locale.language)
        if not allowed:
            return words.say(refusal)
        text = renderer.text_or_label(event, renderer.render_context(event, data, locale))
        return question_status(data.question_of(event, clock.now()), text.actions, data, words)

    return await store.read(reply)


def _is_addressee(sent: Addressed, instance: ChannelInstance, address: str) -> bool:
    """Return whether it was sent there, and that is not an address which has been corrected."""
    current = sent.person.address_for(instance.id, instance.type) if sent.person else address
    with suppress(ValueError):
        return sent.delivery.address == address == instance.check_address(current or "")
    return False


def _for_group_member(tx: Transaction, sent: Addressed, owners: list[str]) -> Addressed | None:
    """Return it for a person who was asked too or, if the group itself was, for any known one."""
    for person in tx.recipients.get_many(sent.event.tenant, owners).values():
        if was_asked(tx, person, sent.event) or (person.active and not sent.delivery.recipient):
            return sent._replace(person=person)
    return None


def _owners(tenant: str, instance: ChannelInstance, address: str, tx: Transaction) -> list[str]:
    people = tx.recipients.naming(tenant, address, _MOST_WITH_ONE_ADDRESS)
    return [each.id for each in people if each.address_for(instance.id, instance.type) == address]
