"""The pages: a recipient's under `/app/`, the operator's console under `/admin/`.

Their scripts, in `static/`, fill them from the same API that applications use.
"""

from fastapi import APIRouter

from daemon.web import (
    acknowledge,
    answer,
    assets,
    colors,
    console,
    files,
    recipient,
    sign_in,
    unsubscribe,
)

ROUTERS: tuple[APIRouter, ...] = (
    sign_in.router,
    unsubscribe.router,
    acknowledge.router,
    answer.router,
    files.router,
    recipient.router,
    console.router,
    assets.router,
    colors.router,
)
