"""What the kit cannot know: how the files behave when damaged or edited."""

import tracemalloc

import pytest

from conformance.seams import RunFinished, SeqConflict, StopReason
from reference_impls import DamagedLog, FileJournal, FileStore

pytestmark = pytest.mark.anyio


@pytest.fixture
async def journal(tmp_path):
    journal = FileJournal(tmp_path)
    for number in range(3):
        await journal.append("a", "noted", {"n": "é" * number})
    return journal


@pytest.fixture
def file(tmp_path, journal):
    return tmp_path / "a" / "events.jsonl"


async def seqs(journal, **query):
    return [event.seq for event in await journal.read_events("a", **query)]


async def test_a_tail_cut_at_any_byte_is_repaired(journal, file):
    whole = file.read_bytes()
    for cut in range(whole.rindex(b"\n", 0, -1) + 1, len(whole)):
        file.write_bytes(whole[:cut])
        expected = 4 if cut == len(whole) - 1 else 3
        assert (await journal.append("a", "noted", {})).seq == expected
        assert await seqs(journal) == list(range(1, expected + 1))


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\n" + data.replace(b"\n", b"\n \n\n"),
        lambda data: data.rstrip(),
    ],
)
async def test_a_resaved_file_reads_like_a_clean_one(journal, file, resave):
    file.write_bytes(resave(file.read_bytes()))
    await journal.append("a", "noted", {})
    for cursor in range(5):
        assert await seqs(journal, after_seq=cursor) == [1, 2, 3, 4][cursor:]
        assert await seqs(journal, before_seq=cursor + 1) == [1, 2, 3, 4][:cursor]


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: [lines[0], lines[1].rstrip(), lines[2]],
        lambda lines: [lines[0], b"garbage\n", lines[2]],
        lambda lines: [lines[0], lines[2]],
        lambda lines: [lines[0], b"garbage\n"],
    ],
)
async def test_other_damage_is_an_error_that_names_the_line(journal, file, damage):
    damaged = b"".join(damage(file.read_bytes().splitlines(True)))
    file.write_bytes(damaged)
    with pytest.raises(DamagedLog, match=r"events\.jsonl, line 2"):
        await seqs(journal)
    assert file.read_bytes() == damaged


async def test_every_cursor_is_found_among_lines_of_any_length(journal, file):
    for size in (0, 4000, 9000, 1, 70_000, 4096, 0):
        await journal.append("a", "noted", {"text": "x" * size})
    file.write_bytes(file.read_bytes() + b'{"seq":11,"id')
    everything = list(range(1, 11))
    for cursor in range(12):
        assert await seqs(journal, after_seq=cursor) == everything[cursor:]
        assert await seqs(journal, before_seq=cursor + 1) == everything[:cursor]


async def test_damage_deep_in_a_large_file_is_located_in_little_memory(journal, file):
    first = file.read_bytes().splitlines(True)[0].removeprefix(b'{"seq":1,')
    with file.open("ab") as log:
        log.writelines(b'{"seq":%d,%b' % (seq, first) for seq in range(4, 100_000))
        log.write(b"garbage\n")
    tracemalloc.start()
    try:
        with pytest.raises(DamagedLog, match="line 100000:"):
            await seqs(journal)
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 4
    finally:
        tracemalloc.stop()


async def test_a_refused_first_write_leaves_nothing(tmp_path):
    with pytest.raises(SeqConflict):
        await FileStore(tmp_path).append("a", 2, RunFinished(stop_reason=StopReason.FINISHED))
    with pytest.raises(ValueError, match="level is one of"):
        await FileJournal(tmp_path).append("a", "noted", {}, level="loud")
    assert list(tmp_path.iterdir()) == []
