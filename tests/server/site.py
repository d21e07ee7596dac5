"""A real server on a free loopback port, in a thread of the test's own process."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from threading import Thread
from typing import NamedTuple
from urllib.parse import urlsplit

from farm.core.events import CasesPlanned, CellListed
from farm.core.selection import Selection
from farm.server.app import create_app
from farm.server.listening import listen, server_of, url_of
from tests.builders import CELL, a_case


class Answer(NamedTuple):
    status: int
    headers: object
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Site(NamedTuple):
    url: str

    def get(self, path, method="GET", **headers):
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())


@contextmanager
def served(sources, **options):
    with listen("127.0.0.1", 0) as listener:
        server = server_of(create_app(sources, **options))
        thread = Thread(target=server.run, args=[[listener]])
        site = Site(url_of(listener))
        thread.start()
        try:
            yield site
        finally:
            server.should_exit = True
            thread.join()


def begin_run(store, *names):
    """Its cases are planned, and none has a result yet."""
    recorder = store.begin(Selection(), [CELL], label="nightly")
    recorder(CasesPlanned(CELL, tuple(map(a_case, names))))
    recorder(CellListed(CELL))
    recorder.flush()
    return recorder
