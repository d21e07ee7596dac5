"""TLS, and what a client says when it cannot use a server."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from farm.core.errors import UsageError
from farm.lab import extra
from farm.lab.api import ServerApi
from farm.lab.errors import Refused, ServerAway
from farm.server.listening import checked_certificate, listen
from tests.access.served import serving
from tests.lab.host import program
from tests.project import target

MANUAL = Path(__file__).parents[2] / "docs/access.md"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """Made by the manual's own command."""
    program("openssl", "openssl")
    folder = tmp_path_factory.mktemp("tls")
    [command] = re.findall(r"^openssl [^`]*", MANUAL.read_text(), re.MULTILINE)
    command = command.replace("DNS:farm.lab", "IP:127.0.0.1")
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
    return folder / "server.pem", folder / "server.key"


def test_a_client_checks_the_certificate_and_its_name(pems, tmp_path, monkeypatch):
    with serving(tmp_path, checked_certificate(*pems)) as served:
        secret = served.secrets["run"]
        monkeypatch.setenv("FARM_TOKEN", f"{secret}\n")
        with (
            ServerApi.from_environment(served.url) as client,
            pytest.raises(UsageError, match="set FARM_CA_FILE"),
        ):
            client.whoami()
        monkeypatch.setenv("FARM_CA_FILE", str(pems[0]))
        with (
            ServerApi.from_environment(served.url.replace("127.0.0.1", "localhost")) as client,
            pytest.raises(UsageError, match="not valid for 'localhost'"),
        ):
            client.whoami()
        with ServerApi.from_environment(served.url) as client:
            assert client.whoami().name == "a-run"
        answer = httpx.post(served.url, data={"token": secret}, verify=client.tls, trust_env=False)
        assert "; Secure" in answer.headers["set-cookie"]


def test_a_server_without_workers_is_named_as_such(pems, project):
    project.configure({"pc": target()})
    with project.start("serve", "--port", 0, "--tls-cert", pems[0], "--tls-key", pems[1]) as server:
        try:
            with ServerApi(server.stdout.readline(), "any", pems[0]) as client:
                assert client.url.startswith("https://")
                with pytest.raises(Refused, match="started with --workers"):
                    client.whoami()
        finally:
            server.terminate()


def test_a_certificate_that_cannot_be_used_is_refused(pems, tmp_path):
    chain, key = pems
    locked = tmp_path / "locked.key"
    lock = ["openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:word", "-out", locked]
    subprocess.run(lock, check=True)
    for files, why in (
        ((None, key), "needs --tls-cert"),
        ((chain, None), "no --tls-key"),
        ((key, chain), "not a PEM certificate"),
        ((chain, tmp_path / "absent"), "No such file"),
        ((chain, locked), "passphrase"),
    ):
        with pytest.raises(UsageError, match=why):
            checked_certificate(*files)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "lab:8470",
        "ftp://lab",
        "http://a..b",
        "http://lab:99999",
        "http://me:hush@lab",
        "http://lab?t=hush",
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(url):
    with pytest.raises(UsageError, match="A server's address") as refusal:
        ServerApi(url, "any")
    assert "hush" not in str(refusal.value)


def test_a_token_that_cannot_be_sent_is_refused_and_not_repeated():
    with pytest.raises(UsageError, match="FARM_TOKEN") as refusal:
        ServerApi("http://127.0.0.1", "hush\nhush")
    assert "hush" not in str(refusal.value)
    with pytest.raises(UsageError, match="Set FARM_TOKEN"):
        ServerApi.from_environment("http://127.0.0.1")


def test_a_server_that_is_down_is_worth_another_try():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with (
            ServerApi(f"http://127.0.0.1:{closed.getsockname()[1]}", "any") as client,
            pytest.raises(ServerAway, match="Connection refused"),
        ):
            client.whoami()


def test_so_is_a_request_that_was_held_up_or_put_off(tmp_path):
    with serving(tmp_path) as served, served.api("run") as client:
        for status in (408, 429, 502, 503, 504):
            with pytest.raises(ServerAway):
                client.get_bytes(f"/api/status/{status}")
        with pytest.raises(Refused):
            client.get_bytes("/api/status/400")


def test_an_answer_is_sent_without_waiting_for_more():
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_command_that_lacks_the_extra_says_how_to_get_it(monkeypatch):
    extra.require_extra("farm worker")
    monkeypatch.setitem(sys.modules, "temporalio", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[lab\]'"):
        extra.require_extra("farm worker")
