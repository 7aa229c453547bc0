"""The bulk upsert of recipients, which names every mistake at once."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from daemon.api.authorization import MayManagePeople
from daemon.api.bodies import BulkRoute
from daemon.api.routes.recipients import RecipientChange, add_change
from daemon.api.services import WithServices
from daemon.config.names import LONGEST_NAME, RecipientId
from daemon.config.problems import dotted, plain_message
from daemon.loading import Setup
from daemon.model.errors import MOST_MISTAKES, Forbidden, Mistake, Mistakes
from daemon.people.profiles import ProfileChanges, address_mistakes
from daemon.people.warnings import group_slips, unused_kinds
from daemon.store import Transaction

router = APIRouter(prefix="/v1/recipients", tags=["people"], route_class=BulkRoute)

LONGEST_UPSERT = 10_000
_ROWS_A_PART = 3000
_ROWS_A_PERSON = 5
_MISTAKES_A_PERSON = 10


class NamedChange(RecipientChange):
    id: RecipientId


class _Malformed(NamedChange):
    """Stands for an item that is not valid, so that the others are checked all the same."""

    mistakes: list[Mistake]


def _or_malformed(given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(given)
    except ValidationError as invalid:
        name = given.get("id") if isinstance(given, dict) else None
        addresses = given.get("addresses") if isinstance(given, dict) else None
        errors = invalid.errors(include_url=False, include_input=False)
        return _Malformed.model_construct(
            id=name[:LONGEST_NAME] if isinstance(name, str) else "",
            addresses=None
            if any(e["loc"][:1] in ((), ("addresses",)) for e in errors)
            else addresses,
            mistakes=[
                Mistake(dotted(each["loc"]), plain_message(each))
                for each in errors[:_MISTAKES_A_PERSON]
            ],
        )


Upsert = Annotated[
    list[Annotated[NamedChange, WrapValidator(_or_malformed)]], Field(max_length=LONGEST_UPSERT)
]


class Saved(BaseModel):
    saved: int
    warnings: list[str] | None = None
    """Left out if there are none."""


@router.put("", response_model_exclude_none=True)
async def save_recipients(
    changes: Annotated[Upsert, Body()], grant: MayManagePeople, services: WithServices
) -> Saved:
    """Create or change all of them. If any is refused, none is changed."""

    def gather(part: range, tx: Transaction) -> ProfileChanges:
        names = {changes[index].id for index in part}
        gathered = ProfileChanges(tx, services.current.setup, grant.tenant, names)
        for index in part:
            try:
                add_change(gathered, grant, changes[index].id, changes[index])
            except Forbidden as refusal:
                refusal.field = f"[{index}].{refusal.field}"
                raise
        return gathered

    def check(part: range, tx: Transaction) -> None:
        gather(part, tx)

    def save(part: range, tx: Transaction) -> None:
        gather(part, tx).save()

    setup = services.current.setup
    warnings = await services.store.read(partial(_review, setup, grant.tenant, changes))
    # In parts, so that other writers get their turns.
    parts = list(_parts(changes))
    for part in parts if len(parts) > 1 else ():
        await services.store.read(partial(check, part))
    for part in parts:
        await services.store.write(partial(save, part))
    return Saved(saved=len(changes), warnings=warnings or None)


def _review(
    setup: Setup, tenant: str, changes: Sequence[NamedChange], tx: Transaction
) -> list[str]:
    """Return the warnings, or raise `Mistakes`."""
    mistakes: list[Mistake] = []
    first_with: dict[str, str] = {}
    for index, change in enumerate(changes):
        own = address_mistakes(setup, change.addresses or {})
        for mistake in (*(change.mistakes if isinstance(change, _Malformed) else ()), *own):
            field = f"[{index}].{mistake.field}".removesuffix(".")
            mistakes.append(mistake._replace(field=field, recipient=change.id or None))
        for group in change.groups or ():
            first_with.setdefault(group, change.id)
        if len(mistakes) >= MOST_MISTAKES:
            break
    warnings = unused_kinds(setup, {kind for each in changes for kind in each.addresses or ()})
    slips = group_slips(tx, setup, tenant, first_with)
    warnings += [f"{first_with[group]}: {cause}" for group, cause in slips.items()][:MOST_MISTAKES]
    if mistakes:
        raise Mistakes(mistakes, warnings)
    return warnings


def _parts(changes: Sequence[RecipientChange]) -> Iterator[range]:
    start = rows = 0
    for end, change in enumerate(changes, 1):
        rows += _ROWS_A_PERSON + len(change.groups or ()) + len(change.addresses or ())
        if rows >= _ROWS_A_PART or end == len(changes):
            yield range(start, end)
            start, rows = end, 0
