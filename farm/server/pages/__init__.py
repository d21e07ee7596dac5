"""The routes that answer in HTML."""

from starlette.responses import Response
from starlette.routing import Route

from farm.server.pages import compare, devices, history, lists, run

ROUTES = (
    Route("/", lists.overview),
    Route("/series", lists.all_series),
    Route("/runs", lists.runs),
    Route("/runs/{name:path}", run.report),
    Route("/live/{name:path}", run.live),
    Route("/compare", compare.compare),
    Route("/history", history.history),
    Route("/devices", devices.devices),
    Route("/favicon.ico", lambda request: Response(status_code=204)),
)
