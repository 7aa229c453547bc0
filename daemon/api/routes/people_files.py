"""Import and export of recipients as CSV."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from daemon.api.authorization import MayManagePeople
from daemon.api.bodies import LARGEST_BULK_BODY, read_bytes
from daemon.api.lazy_route import LazyRoute
from daemon.api.openapi.declarations import returns_file, takes_file
from daemon.api.services import WithServices
from daemon.people.exporting import export_people
from daemon.people.importing import ImportOptions, import_people

router = APIRouter(prefix="/v1/people", tags=["people"], route_class=LazyRoute)


class PersonChange(BaseModel):
    id: str
    is_new: bool
    fields: dict[str, Any]
    """What changes. `null` clears a field or an address."""


class Imported(BaseModel):
    dry_run: bool
    added: int
    changed: int
    unchanged: int
    new_groups: list[str]
    changes: list[PersonChange]
    warnings: list[str]


@router.post("/import", openapi_extra=takes_file("text/csv"), operation_id="import_people")
async def import_csv(
    request: Request,
    grant: MayManagePeople,
    services: WithServices,
    dry_run: bool = False,
    exact_case: bool = False,
    encoding: Annotated[str, Query(max_length=40)] = "utf-8",
) -> Imported:
    """Add or change the people in the file: all, or none and a 422 that names every mistake."""
    raw = await read_bytes(request, LARGEST_BULK_BODY)
    options = ImportOptions(encoding, dry_run, exact_case)
    plan = await import_people(services.store, services.current, grant.tenant, raw, options)
    return Imported(
        dry_run=dry_run,
        added=len(plan.added),
        changed=len(plan.changes) - len(plan.added),
        unchanged=plan.unchanged,
        new_groups=sorted(plan.new_groups),
        changes=[
            PersonChange(id=name, is_new=name in plan.added, fields=fields)
            for name, fields in plan.changes.items()
        ],
        warnings=plan.warnings,
    )


@router.get(
    "/export",
    response_class=Response,
    responses=returns_file("text/csv", "The people, in UTF-8."),
    operation_id="export_people",
)
async def export_csv(grant: MayManagePeople, services: WithServices) -> Response:
    """Return every recipient, in a file that imports again unchanged."""
    setup = services.current.setup
    raw = await services.store.read(lambda tx: export_people(tx, setup, grant.tenant), is_long=True)
    headers = {"Content-Disposition": 'attachment; filename="people.csv"'}
    return Response(raw, headers=headers, media_type="text/csv")
