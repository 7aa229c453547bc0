"""The operator's console."""

from fastapi import APIRouter, Response

from daemon.api.lazy_route import LazyRoute
from daemon.model.delivery import Status
from daemon.web.page_context import GET_OR_HEAD, WithPageContext

router = APIRouter(route_class=LazyRoute)


@router.get("/admin")
async def go_to_console(context: WithPageContext) -> Response:
    return context.redirect("/admin/")


@router.api_route("/admin/", methods=GET_OR_HEAD)
async def show_console(context: WithPageContext) -> Response:
    # A cookie gives a key only if that key is an admin's.
    if (await context.callers()).key is None:
        return context.page(
            "console_login.html", context.locale_for_operator(), 401, link_is_used=False
        )
    statuses = [status for status in Status if status is not Status.MERGED]
    return context.page("console.html", context.locale_for_operator(), statuses=statuses)
