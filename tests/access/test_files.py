"""The cache, and files on their way into and out of a server."""

import os
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.lab import protocol
from farm.lab.errors import BadMessage, Refused, TooLarge, WrongContent
from farm.lab.files import FileCache
from farm.lab.tokens import Role
from tests.access.served import FILE_LIMIT, digest_of


def written(folder, data):
    file = folder / "libdelegate.so"
    file.write_bytes(data)
    return digest_of(data), file


def left_of(cache, digest):
    return list(cache.folder.glob(f"{digest}*"))


@pytest.mark.parametrize("size", [0, FILE_LIMIT])
def test_a_file_reaches_only_the_worker_whose_share_has_it(served, tmp_path, size):
    digest, file = written(tmp_path, b"a" * size)
    served.cache.path(digest).unlink(missing_ok=True)
    with served.api("run") as client:
        assert client.missing({digest: file}) == {digest: file}
        client.upload(digest, file)
        assert client.missing({digest: file}) == {}
    own = FileCache(tmp_path / "cache")
    with served.api("worker") as worker:
        served.shares.add(("another", digest))
        with pytest.raises(Refused, match="No open share of a-worker"):
            worker.download([digest], own)
        served.shares.add(("a-worker", digest))
        worker.download([digest], own)
        served.shares.clear()
        worker.download([digest], own)  # It has it, so it does not ask.
    assert own.path(digest).read_bytes() == file.read_bytes()


def test_a_wrong_upload_leaves_the_right_file(served, tmp_path):
    digest = digest_of(b"right")
    served.cache.add(digest, [b"right"])
    with (
        served.api("run") as client,
        pytest.raises(Refused, match=r"libdelegate\.so.*has the hash"),
    ):
        client.upload(digest, written(tmp_path, b"wrong")[1])
    assert served.cache.path(digest).read_bytes() == b"right"


def test_a_file_that_was_damaged_on_the_server_is_not_kept_by_a_worker(served, tmp_path):
    digest = digest_of(b"sound")
    served.cache.add(digest_of(b"rotten"), [b"rotten"]).rename(served.cache.path(digest))
    served.shares.add(("a-worker", digest))
    with (
        served.api("worker") as worker,
        pytest.raises(WrongContent, match=f"remove files/{digest}"),
    ):
        worker.download([digest], FileCache(tmp_path))
    assert not list(tmp_path.iterdir())


def test_an_upload_past_the_limit_is_refused(served, tmp_path):
    digest, file = written(tmp_path, b"b" * (FILE_LIMIT + 1))
    with served.api("run") as client, pytest.raises(Refused, match="at most 3,145,728 bytes"):
        client.upload(digest, file)
    assert not left_of(served.cache, digest)
    with pytest.raises(TooLarge):
        served.cache.add(digest, [file.read_bytes()])


def test_a_server_without_room_says_so_and_recovers(served, tmp_path):
    digest, file = written(tmp_path, b"c" * FILE_LIMIT)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with served.api("run") as client:
        resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_LIMIT - 1, limits[1]))
        try:
            with pytest.raises(Refused, match="On the server: Cannot keep a file") as refusal:
                client.upload(digest, file)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (refusal.value.status, refusal.value.exit_status) == (507, 3)
        assert not left_of(served.cache, digest)
        client.upload(digest, file)
    assert not served.cache.missing([digest])


def test_revoking_ends_an_upload_that_has_stalled(served):
    secret, digest = served.tokens.create("uploader", Role.RUN), digest_of(b"onetwo")
    host, port = served.url.removeprefix("http://").split(":")
    with socket.create_connection((host, port), timeout=50) as link:
        link.sendall(
            f"PUT {protocol.path_to(protocol.FILE, digest=digest)} HTTP/1.1\r\nHost: {host}\r\n"
            f"Authorization: Bearer {secret}\r\nContent-Length: 6\r\n"
            "Expect: 100-continue\r\n\r\n".encode()
        )
        assert link.recv(4096).startswith(b"HTTP/1.1 100")
        link.sendall(b"one")
        served.tokens.revoke("uploader")
        assert link.recv(4096).startswith(b"HTTP/1.1 401")
    assert not left_of(served.cache, digest)


@pytest.mark.parametrize("name", ["", "..", "../tokens", "A" * 64, "a" * 63, "a" * 64 + "\n"])
def test_only_a_hash_names_a_file(served, name):
    with pytest.raises(BadMessage):
        served.cache.path(name)
    asked = served.ask(
        "POST", protocol.MISSING_FILES, served.secrets["run"], json={"digests": [name]}
    )
    assert asked.status_code == 400


def test_two_may_add_one_file_at_once(tmp_path):
    cache, both_begun = FileCache(tmp_path), threading.Barrier(2)

    def chunks():
        yield b"one"
        both_begun.wait(60)
        yield b"two"

    with ThreadPoolExecutor() as pool:
        (file,) = set(pool.map(cache.add, [digest_of(b"onetwo")] * 2, [chunks(), chunks()]))
    assert file.read_bytes() == b"onetwo"


def test_pruning_spares_what_is_kept_or_was_asked_for(tmp_path):
    cache = FileCache(tmp_path)
    old, kept, asked = (cache.add(digest_of(data), [data]) for data in (b"1", b"2", b"3"))
    (tmp_path / f"{old.name}.1.draft").touch()
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))
    before = asked.stat()
    cache.missing([asked.name])
    cache.prune(keep={kept.name})
    assert {file.stem for file in tmp_path.iterdir()} == {kept.name, asked.name}
    assert kept.exists()
    assert asked.stat().st_ctime_ns == before.st_ctime_ns
