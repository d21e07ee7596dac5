"""Who can reach Temporal, by the tunnel or at the lab's own address."""

import asyncio
import ssl
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress

import pytest
from anyio.from_thread import start_blocking_portal
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from farm.core.errors import UsageError
from farm.lab import protocol
from farm.lab.temporal import connect_to_own
from farm.lab.tokens import Role
from farm.server.listening import Certificate
from farm.server.temporal import Workflows
from tests.lab.host import program
from tests.temporal.lab import PATIENCE, serving

pytestmark = pytest.mark.xdist_group("temporal")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    arguments = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=farm "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE "
        "-keyout key.pem -out chain.pem"
    )
    command = [program("openssl", "openssl"), *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return Certificate(folder / "chain.pem", folder / "key.pem")


def open_socket(lab, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"ws{lab.url.removeprefix('http')}{protocol.TUNNEL}"
    return connect(url, additional_headers=headers, proxy=None, open_timeout=PATIENCE)


def test_the_tunnel_needs_a_token(lab):
    with pytest.raises(InvalidStatus, match="401"), open_socket(lab):
        pass


def test_the_tunnel_needs_a_workers_token(lab):
    with lab.worker(lab.new_share(), role=Role.RUN) as worker:
        assert "needs the role worker" in str(worker.exception(PATIENCE))


def test_revoking_a_token_closes_its_tunnel_and_ends_its_worker(lab):
    share = lab.new_share()
    with open_socket(lab, lab.tokens.create("brief", Role.WORKER)) as socket:
        lab.tokens.revoke("brief")
        with pytest.raises(ConnectionClosed, match="policy violation"):
            list(socket)
    with lab.worker(share) as worker:
        assert not worker.done()
        lab.tokens.revoke(share.worker)
        assert worker.exception(PATIENCE).status == 401


def test_the_tunnel_goes_over_the_servers_tls_and_ignores_temporals_variables(
    lab, certificate, monkeypatch
):
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "another")
    share = lab.new_share()
    share.may_end.set()
    with (
        serving(lab.folder, lab.temporal, certificate) as url,
        lab.worker(share, url=url, ca_file=certificate.chain),
    ):
        assert lab.is_carried_out(lab.start(share.worker))


def test_a_server_with_the_labs_own_temporal_tells_a_worker_what_to_add(lab):
    with serving(lab.folder, "127.0.0.1:1") as url, lab.worker(lab.new_share(), url=url) as worker:
        assert "Add `--temporal 127.0.0.1:1`" in str(worker.exception(PATIENCE))


@contextmanager
def behind_tls(port, certificate, heard):
    """Yields the address of a proxy, which adds all that it passes on to `heard`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.chain, certificate.key)
    context.set_alpn_protocols(["h2"])

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                heard.extend(data)
                writer.write(data)
        writer.close()

    async def pass_on(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    @asynccontextmanager
    async def listening():
        server = await asyncio.start_server(pass_on, "127.0.0.1", 0, ssl=context)
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        server.close()

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(listening()) as at:
        yield at


def test_the_labs_own_temporal_gets_the_key_only_over_tls_that_is_trusted(
    lab, certificate, monkeypatch
):
    key, heard = "&*" * 16, bytearray()
    key_in_http2 = "1111100011111001" * 16  # Its Huffman code, which need not begin on a byte.
    monkeypatch.setenv("TEMPORAL_API_KEY", key)
    share = lab.new_share()
    share.may_end.set()
    with behind_tls(lab.temporal.port, certificate, heard) as address:
        for unsafe in (address, f"127.0.0.1:{lab.temporal.port}"):
            with pytest.raises(UsageError, match="Cannot use the Temporal") as refusal:
                asyncio.run(connect_to_own(unsafe))
            assert key not in str(refusal.value)
        assert not heard
        monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", str(certificate.chain))
        with lab.worker(share, temporal=address) as worker:
            assert not worker.done(), worker.exception()
            assert lab.is_carried_out(lab.start(share.worker))
    assert key_in_http2 in "".join(f"{byte:08b}" for byte in heard)


def test_a_namespace_that_does_not_exist_is_named(lab, monkeypatch):
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "mistyped")
    with pytest.raises(UsageError, match="mistyped is not found"):
        Workflows(f"127.0.0.1:{lab.temporal.port}", lab.records).__enter__()


@pytest.mark.parametrize(
    "address", ["", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:99999", "me:secret@127.0.0.1:1"]
)
def test_an_address_is_a_host_and_a_port(address):
    with pytest.raises(UsageError, match=r"^--temporal takes HOST:PORT, such as \S+$"):
        asyncio.run(connect_to_own(address))
