"""ntfy's ways to log in, and the routes with which clients check a login before they publish."""

from starlette.responses import JSONResponse, Response

from daemon.api.authorization import Grant
from daemon.api.compat.call import Call, decode_base64, tokens_in
from daemon.api.problems import Unauthorized
from daemon.model.errors import Forbidden

_COUNTED = ("messages", "emails", "calls", "reservations", "attachment_total_size")
_UNLIMITED = 2**31 - 1


def grant_of(call: Call) -> Grant:
    """Authorize the caller. As in ntfy, a wrong token is a 401 and none at all a 403."""
    try:
        return call.grant(*_tokens_in_query(call))
    except Unauthorized as refusal:
        if _is_anonymous(call):
            raise Forbidden(str(refusal)) from None
        raise


def _tokens_in_query(call: Call) -> list[str]:
    query = call.request.query_params
    return tokens_in(decode_base64(query.get("auth") or query.get("authorization", "")))


def _tokens_in_header(call: Call) -> list[str]:
    return tokens_in(call.request.headers.get("authorization", ""))


def _is_anonymous(call: Call) -> bool:
    return not (_tokens_in_query(call) or _tokens_in_header(call))


async def check_login(call: Call) -> Response:
    grant_of(call)
    return JSONResponse({"success": True})


async def show_account(call: Call) -> Response:
    """Return an account without limits. Home Assistant requires the figures."""
    stats = {f"{name}{suffix}": 0 for name in _COUNTED for suffix in ("", "_remaining")}
    if _is_anonymous(call):
        return JSONResponse({"username": "*", "role": "anonymous", "stats": stats})
    stats["messages_remaining"] = _UNLIMITED
    return JSONResponse({"username": grant_of(call).key.name, "role": "user", "stats": stats})


async def create_token(call: Call) -> Response:
    """Return the token that the caller logged in with, since keys come only from the config."""
    call.grant()
    for token in _tokens_in_header(call):
        if call.services.keys.find(token):
            return JSONResponse({"token": token})
    raise Unauthorized("this needs the token of a key in the Authorization header")
