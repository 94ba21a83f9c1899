"""The model of a power cut, held against what SQLite documents of its own settings."""

import os
import shutil
import sys

import pytest

import conformance
from tests.commands import kit
from tests.correct.plain_stores import PlainStore


@pytest.mark.skipif(not shutil.which("strace"), reason="install strace")
@pytest.mark.parametrize(
    ("journal", "synchronous", "finding"),
    [
        ("WAL", "FULL", ""),
        ("DELETE", "EXTRA", ""),
        ("WAL", "NORMAL", "a power cut lost an acknowledged write"),
        ("WAL", "OFF", "a power cut corrupted the data, and other cuts lose acknowledged writes"),
    ],
)
def test_sqlite(journal, synchronous, finding):
    class Configured(PlainStore):
        pragmas = (f"synchronous = {synchronous}", f"journal_mode = {journal}")

    options = {"durability": "power", "backends": ["asyncio"], "seed": 1, "exit_first": True}
    (result,) = conformance.check(Configured, rules=["survives-power-loss"], **options).results

    assert (result.verdict, result.message) == ("violated" if finding else "holds", finding)


def test_without_strace_it_is_inconclusive():

    arguments = "--durability power --rule survives-power-loss --backend asyncio"

    done = kit(
        f"check reference_impls:file_store {arguments}", PATH=os.path.dirname(sys.executable)
    )

    assert done.returncode == 3
    assert "apt-get install strace" in done.stdout
