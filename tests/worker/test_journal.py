import pytest

from farm.core.errors import Fault
from farm.core.events import Heartbeat, ModelsRead
from farm.worker.journal import JournalReader, JournalWriter, journal_file, journals_of


def written(file, *groups):
    writer = JournalWriter(file)
    for group in groups:
        for event in (*map(ModelsRead, group), Heartbeat()):
            writer(event)
    return writer


def read(reader, first):
    return "".join(event.fingerprint for event in reader.read(first))


def test_reading_starts_at_any_event_in_any_order(tmp_path):
    written(tmp_path / "j", "abc", "", "d", "e\n\udce9")
    reader = JournalReader(tmp_path / "j")
    for first in (0, 7, 2, 2, 5, 9, 3, 1):
        assert read(reader, first) == "abcde\n\udce9"[first:]


def test_events_are_not_seen_before_their_heartbeat(tmp_path):
    reader, writer = JournalReader(tmp_path / "j"), written(tmp_path / "j")
    writer(ModelsRead("a"))
    assert read(reader, 0) == ""
    writer(Heartbeat())
    assert read(reader, 0) == "a"


def test_a_journal_that_is_cut_anywhere_gives_whole_groups(tmp_path):
    written(file := tmp_path / "j", "ab", "cd")
    whole, seen = file.read_bytes(), set()
    for size in range(len(whole)):
        for rest in (b"", b"\0\0\n" + whole):
            file.write_bytes(whole[:size] + rest)
            seen.add(read(JournalReader(file), 0))
    assert seen == {"", "ab"}


def test_a_long_journal_comes_a_little_at_a_time(tmp_path):
    written(tmp_path / "j", [letter * (1 << 20) for letter in "abcdefghij"])
    reader, groups = JournalReader(tmp_path / "j"), []
    while events := reader.read(len("".join(groups))):
        groups.append("".join(event.fingerprint[0] for event in events))
    assert groups == ["abcd", "efgh", "ij"]


def test_a_full_disk_is_a_fault(tmp_path):
    (tmp_path / "j").symlink_to("/dev/full")
    with pytest.raises(Fault, match="No space left") as raised:
        written(tmp_path / "j", "a")
    assert raised.value.cause == "cache-full"


def test_a_run_s_journals_are_its_own_and_in_its_folder(tmp_path):
    runs = ["a", "a.1", "*", "../b", ".", ""]
    for run in runs:
        for attempt in (10, 2):
            journal_file(tmp_path, run, attempt).touch()
    assert len(list(tmp_path.iterdir())) == 2 * len(runs)
    for run in runs:
        expected = [(attempt, journal_file(tmp_path, run, attempt)) for attempt in (2, 10)]
        assert list(journals_of(tmp_path, run).items()) == expected
