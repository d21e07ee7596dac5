"""The routes that answer in JSON."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from farm.core.availability import statuses_as_json
from farm.reports import json
from farm.reports.ci_commands import inert_json
from farm.reports.runs import run_json
from farm.server.device_polling import device_poller_of
from farm.server.finding import load, runs_asked_for
from farm.server.sources import sources_of


def json_response(value: object, status: int = 200) -> Response:
    return Response(inert_json(value) + "\n", status, media_type="application/json")


def list_runs(request: Request) -> Response:
    with sources_of(request).store() as store:
        found, older = runs_asked_for(store, request.query_params)
    runs = [run_json(run) for run in found]
    return json_response({"schema": json.SCHEMA, "runs": runs, "next_before": older})


def one_run(request: Request) -> Response:
    with sources_of(request).store() as store:
        run = load(store, request.path_params["name"])
    return Response(json.render(run), media_type="application/json")


async def list_devices(request: Request) -> Response:
    snapshot = await device_poller_of(request).fresh()
    if snapshot.error:
        raise HTTPException(500, snapshot.error)
    return json_response(statuses_as_json(snapshot.statuses, snapshot.workers))


ROUTES = (
    Route("/api/runs", list_runs),
    Route("/api/runs/{name:path}", one_run),
    Route("/api/devices", list_devices),
)
