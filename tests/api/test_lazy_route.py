import httpx
from fastapi import APIRouter, FastAPI

from daemon import web
from daemon.api import application
from daemon.api.lazy_route import LazyRoute


def is_built(route):
    return "app" in vars(route)


async def test_a_request_builds_only_the_route_that_answers_it():
    router, api = APIRouter(prefix="/v1", route_class=LazyRoute), FastAPI()

    async def double(number: int) -> int:
        return 2 * number

    router.get("/other/{number}")(double)
    router.put("/double/{number}")(double)
    router.get("/double/{number}")(double)
    api.routes.extend(router.routes)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(api)) as client:
        assert (await client.get("http://tidings/v1/double/4")).json() == 8
    assert list(map(is_built, router.routes)) == [False, False, True]


def test_every_route_is_lazy_and_can_be_built():
    for router in (*application._ROUTERS, application.operations.health, *web.ROUTERS):
        for route in router.routes:
            assert isinstance(route, LazyRoute), route.path
            assert callable(route.app)
