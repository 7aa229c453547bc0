"""Saves a person's preferences, and logs what that switches off or on again."""

from daemon.model.feedback import Feedback, FeedbackKind
from daemon.model.preferences import ON, Choice, Preferences, allows, by_channel
from daemon.model.recipient import Recipient
from daemon.store import Transaction

_RANKS: dict[Choice | None, int] = {False: -1, ON: 1}


def change_preferences(tx: Transaction, person: Recipient, new: Preferences, now: float) -> None:
    stored = tx.recipients.get(person.tenant, person.id)
    if stored is None:
        return
    tx.recipients.choose(person.tenant, person.id, {"preferences": new})
    moves = _moves(stored.preferences, new)
    # In this order, a wide opt-out that gives way to a narrow one ends with what is off.
    for kind, sign in ((FeedbackKind.RESUBSCRIBED, 1), (FeedbackKind.UNSUBSCRIBED, -1)):
        if changes := [{"type": t, "channel": c} for (t, c), by in moves.items() if by * sign > 0]:
            facts = {"changes": changes}
            tx.feedback.add([Feedback(person.tenant, kind, now, person.id, facts=facts)])


def _moves(old: Preferences, new: Preferences) -> dict[tuple[str, str], int]:
    """Return how far each entry has moved towards on. An `ON` counts only if it has an effect."""
    before, after, moves = _ranks(old), _ranks(new), {}
    for key in sorted({*before, *after}):
        (pattern, channel), was, now = key, before.get(key, 0), after.get(key, 0)
        if min(was, now) < 0 or (
            was != now and len({allows(each, pattern, None, [channel]) for each in (old, new)}) > 1
        ):
            moves[key] = now - was
    return moves


def _ranks(preferences: Preferences) -> dict[tuple[str, str], int]:
    """Return how strongly each entry says on, by its type pattern and channel."""
    return {
        (pattern, channel): _RANKS.get(choice, 0)
        for pattern, entry in preferences.items()
        for channel, choice in by_channel(entry).items()
    }
