"""The settings and the lock, read and written."""

import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance import UsageError
from conformance.gate import config, lock, tables
from conformance.gate.folders import Folder, TooLarge
from tests.gating.projects import LOCK, edit

TABLE = '[tool.conformance.subjects.s]\ntarget = "reference_impls:file_store"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is nothing to gate"),
        ("[tool.conformance", "not valid TOML"),
        ("[tool.conformance]\nseam = []", "'seam' in tool.conformance: did you mean 'seams'"),
        ("[tool.conformance.subject.s]", "did you mean 'subjects'"),
        ('[tool.conformance]\nseams = "a"', "tool.conformance.seams must be a list"),
        ('[tool.conformance]\nseams = ["absent"]', "seams: cannot import absent"),
        ("[tool.conformance.subjects]\ns = 1", "subjects.s must be a table"),
        ("[tool.conformance.subjects.s]", "subjects.s: it needs target"),
        (
            TABLE + 'durabilty = "none"',
            "'durabilty' in tool.conformance.subjects.s: did you mean 'durability'",
        ),
        (TABLE + 'durability = "powr"', "subjects.s: unknown durability 'powr'"),
        (TABLE + "seed = true", "subjects.s.seed must be an integer"),
        (TABLE + "coverage = 101", "from 0 to 100"),
        (TABLE + 'known = { no-hang = "" }', "needs a reason"),
        (TABLE + 'rules = ["no-hung"]', "did you mean 'no-hang'"),
        (TABLE + 'cleanup = "tidy"', "'tidy' is not a target"),
    ],
)
def test_mistakes_in_the_settings_are_named(text, message):
    Path("pyproject.toml").write_text(text)
    with pytest.raises(UsageError, match=re.escape(message)):
        config.load()


def test_without_settings():
    with pytest.raises(UsageError, match="project's root"):
        config.load()


def test_options_that_are_code_are_targets():
    import shutil

    import reference_impls

    options = 'cleanup = "shutil:rmtree"\nvariants = ["reference_impls:sqlite_store"]\nseed = 3'
    shared = '[tool.conformance]\nprofile = "deep"\nseed = 9\n'
    Path("pyproject.toml").write_text(shared + TABLE + options)
    subject = config.load().subjects[0].subject
    assert (subject.cleanup, subject.variants) == (shutil.rmtree, [reference_impls.sqlite_store])
    assert (subject.profile, subject.seed) == ("deep", 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("schema_version = 1", "", "lacks `schema_version`"),
        ("schema_version = 1", "schema_version = 2", "upgrade"),
        ("= 'holds'", "= 'hold'", "did you mean 'holds'"),
        ("= 'holds'", "= 1", "must be a string"),
        (".parameters]", ".parametres]", "did you mean 'parameters'"),
        ('"op"', '"po"', "damaged"),
        ("'61.log'", "'../61.log'", "outside its folder"),
        ("folder.text]", "folder.binary]", "damaged"),
    ],
)
def test_damage_to_the_lock_is_named(approved, old, new, message):
    edit(LOCK, old, new)
    with pytest.raises(UsageError, match=re.escape(message)):
        lock.read()


def test_a_lock_cut_short_anywhere_is_damaged(approved):
    lines = LOCK.read_text().splitlines(keepends=True)
    for kept in range(len(lines)):
        LOCK.write_text("".join(lines[:kept]))
        with pytest.raises(lock.DamagedLock):
            lock.read()


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text(), st.text() | st.text("'\"\\\x7f\r\n\0\u2028\U000e0001"))
def test_any_text_survives_the_lock(key, text):
    table = {"table": {key: {key: text}}, "list": [text]}
    assert tomllib.loads("\n".join(tables.lines(table))) == table


def fill(path, files):
    for name, data in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return Folder.pack(path)


def test_a_folder_comes_back_byte_for_byte(tmp_path):
    files = {"a/b.log": b"\xef\xbb\xbfone\r\ntwo", "db": bytes(range(256)), "empty": b""}
    (tmp_path / "second").mkdir()
    fill(tmp_path / "first", files | {"first.db": b"x"}).unpack(tmp_path / "second")
    for name, data in (files | {"second.db": b"x"}).items():
        assert (tmp_path / "second" / name).read_bytes() == data


def test_a_huge_folder_is_refused(tmp_path):
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(2**30)
    with pytest.raises(TooLarge):
        Folder.pack(tmp_path)


def test_the_layout_follows_the_format_and_not_the_day():
    def layout(line, day="2027-01-02"):
        first, twin = (Folder(text={f"{day}.log": [line % (id, day)]}) for id in ("kqzw", "ptrs"))
        return first.layout(twin)

    line = '{"version": 1, "id": "%s", "at": "%sT03:04:05Z"}'
    assert layout(line) == layout(line, "2031-11-30")
    assert layout(line) != layout(line.replace('"at"', '"time"'))
    assert layout(line) != layout(line.replace(": 1,", ": 2,"))
