"""The routes that answer in JSON."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from farm.core.availability import statuses_as_json
from farm.reports import json, runs
from farm.reports.ci_commands import inert_json
from farm.server.sources import sources_of


def json_response(value: object, status: int = 200) -> Response:
    return Response(inert_json(value) + "\n", status, media_type="application/json")


def list_runs(request: Request) -> Response:
    with sources_of(request).store() as store:
        found = store.summaries([entry.id for entry in store.entries()[:20]])
    return Response(runs.render_json(found), media_type="application/json")


def one_run(request: Request) -> Response:
    with sources_of(request).store() as store:
        run = store.load(request.path_params["name"])
    return Response(json.render(run), media_type="application/json")


def list_devices(request: Request) -> Response:
    return json_response(statuses_as_json(sources_of(request).devices()))


ROUTES = (
    Route("/api/runs", list_runs),
    Route("/api/runs/{name:path}", one_run),
    Route("/api/devices", list_devices),
)
