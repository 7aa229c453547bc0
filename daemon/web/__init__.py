"""The pages: a recipient's under `/app/`, the operator's console under `/admin/`."""

from fastapi import APIRouter

ROUTERS: tuple[APIRouter, ...] = ()
