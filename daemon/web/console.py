"""The operator's console."""

from fastapi import APIRouter, Response

from daemon.model.delivery import Status
from daemon.web.visit import GET_OR_HEAD, WithVisit

router = APIRouter()


@router.get("/admin")
async def go_to_console(visit: WithVisit) -> Response:
    return visit.redirect("/admin/")


@router.api_route("/admin/", methods=GET_OR_HEAD)
async def show_console(visit: WithVisit) -> Response:
    # A cookie gives a key only if that key is an admin's.
    if (await visit.callers()).key is None:
        return visit.page("console_door.html", visit.voice_for_operator(), 401, link_is_spent=False)
    statuses = [status for status in Status if status is not Status.MERGED]
    return visit.page("console.html", visit.voice_for_operator(), statuses=statuses)
