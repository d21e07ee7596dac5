"""Who is let through, and what revoking ends."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from farm.lab import protocol
from farm.lab.api import ServerApi
from farm.lab.errors import Refused, ServerAway
from farm.lab.tokens import Role, cookie_for
from farm.server import api, pages
from tests.access.served import digest_of

EMPTY = protocol.path_to(protocol.FILE, digest=digest_of(b""))


def socket_to(served, secret):
    headers = {"Authorization": f"Bearer {secret}"} if secret else {}
    url = served.url.replace("http", "ws") + "/api/echo"
    return connect(url, additional_headers=headers, proxy=None)


def cookie_of(served, secret):
    answer = served.ask("POST", "/", data={"token": secret})
    return {"Cookie": answer.headers["set-cookie"].partition(";")[0]}


def test_every_path_needs_a_token(served):
    paths = [re.sub("{.*}", "x", route.path) for route in (*api.ROUTES, *pages.ROUTES)]
    for path in (*paths, protocol.WHOAMI, EMPTY, "/api/unnamed", "/nowhere"):
        for method in ("GET", "HEAD", "POST", "PUT", "OPTIONS"):
            assert served.ask(method, path).status_code == 401, (method, path)


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("GET", "/api/runs", {"read", "run"}),
        ("GET", "/runs", {"read", "run"}),
        ("GET", protocol.WHOAMI, {"read", "run", "worker"}),
        ("POST", protocol.MISSING_FILES, {"run"}),
        ("PUT", EMPTY, {"run"}),
        ("GET", "/api/unnamed", set()),
    ],
)
def test_a_route_is_open_to_the_roles_that_it_names(served, method, path, allowed):
    body = b'{"digests": []}' if method == "POST" else b""
    for role, secret in served.secrets.items():
        status = served.ask(method, path, secret, content=body).status_code
        assert status in ((200, 204) if role in allowed else (403,)), role


def test_only_the_whole_token_in_its_header_counts(served):
    secret = served.secrets["run"]
    other_secret = secret[:22] + served.secrets["read"][22:]
    for wrong in (secret[:-1], secret + "0", other_secret, cookie_for(secret), "../x"):
        answer = served.ask("GET", "/api/runs", wrong)
        assert answer.status_code == 401
        assert wrong not in answer.text
    assert served.ask("GET", "/api/runs", params={"token": secret}).status_code == 401


def test_another_protocol_is_refused_in_plain_words(served):
    answer = served.ask("GET", "/api/runs", served.secrets["run"], {"Farm-Protocol": "99"})
    assert answer.status_code == 426
    assert "speaks protocol 99, and the server speaks 1" in answer.json()["error"]


def test_a_cookie_only_reads_and_ends_with_its_token(served):
    secret = served.tokens.create("browser", Role.RUN)
    cookie = cookie_of(served, secret)
    assert secret not in cookie["Cookie"]
    assert served.ask("GET", protocol.WHOAMI, headers=cookie).json()["role"] == "read"
    assert served.ask("GET", "/api/poll", headers=cookie).status_code == 403
    assert served.ask("PUT", EMPTY, headers=cookie).status_code == 401
    served.tokens.revoke("browser")
    served.tokens.create("browser", Role.RUN)
    assert served.ask("GET", "/api/runs", headers=cookie).status_code == 401


def test_a_worker_cannot_sign_in(served):
    secret = served.secrets["worker"]
    answer = served.ask("POST", "/", data={"token": secret})
    assert (answer.status_code, answer.headers.get("set-cookie")) == (401, None)
    made_up = {"Cookie": f"farm-{httpx.URL(served.url).port}={cookie_for(secret)}"}
    assert served.ask("GET", "/api/runs", headers=made_up).status_code == 401


def test_signing_in_stays_on_this_site(served):
    form = {"token": served.secrets["read"]}
    assert served.ask("POST", "//a.invalid/", data=form).headers["location"] == "/a.invalid/"
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert served.ask("POST", "/", headers=foreign, data=form).status_code == 403
    assert served.ask("POST", "/", data={"token": "x" * 5000}).status_code == 413


def test_revoking_ends_a_long_poll(served):
    with ServerApi(served.url, served.tokens.create("poller", Role.RUN)) as client:
        with ThreadPoolExecutor() as pool:
            poll = pool.submit(client.get_bytes, "/api/poll")
            assert served.polling.wait(60)
            served.tokens.revoke("poller")
        with pytest.raises(Refused, match="poller was revoked"):
            poll.result()


def test_an_answer_that_is_ready_after_revoking_is_withheld(served):
    answer = served.ask("GET", "/api/late", served.tokens.create("late", Role.RUN))
    assert answer.json() == {"error": "The token late was revoked."}


def test_revoking_cuts_an_answer_that_has_begun(served):
    headers = {"Authorization": f"Bearer {served.tokens.create('streamer', Role.RUN)}"}
    with served.http.stream("GET", served.url + "/api/endless", headers=headers) as answer:
        served.tokens.revoke("streamer")
        with pytest.raises(httpx.RemoteProtocolError):
            answer.read()


def test_revoking_closes_a_websocket(served):
    with socket_to(served, served.tokens.create("room", Role.WORKER)) as socket:
        socket.send("hello")
        assert socket.recv(60) == "room: hello"
        served.tokens.revoke("room")
        with pytest.raises(ConnectionClosed, match="1008"):
            socket.recv(60)


@pytest.mark.parametrize(("role", "status"), [(None, 401), ("run", 403)])
def test_a_websocket_needs_its_role(served, role, status):
    with (
        pytest.raises(InvalidStatus, match=str(status)),
        socket_to(served, served.secrets.get(role)),
    ):
        pass


def test_a_token_that_cannot_be_read_is_worth_another_try(served):
    secret = served.tokens.create("damaged", Role.RUN)
    (served.cache.folder.parent / "tokens" / f"{secret.split('_')[1]}.json").write_text("{")
    with ServerApi(served.url, secret) as client, pytest.raises(ServerAway, match="its tokens"):
        client.whoami()
    assert served.ask("POST", "/", data={"token": secret}).status_code == 503
    served.tokens.revoke("damaged")
