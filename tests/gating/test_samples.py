"""Samples of every kind of storage."""

import uuid
from dataclasses import replace

import pytest

import reference_impls
from conformance import Subject
from conformance.gate import samples
from conformance.gate.folders import Folder
from conformance.gate.inspecting import runner_for
from conformance.gate.notices import Weight


def review(factory, approved):
    return samples.review("it", runner_for(Subject(factory)), approved)


def sqlite_saver(path):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    return AsyncSqliteSaver.from_conn_string(str(path / "db"))


@pytest.mark.parametrize(
    "factory", [reference_impls.sqlite_store, reference_impls.file_journal, sqlite_saver]
)
def test_a_sample_is_kept_as_it_is_and_its_loss_is_noticed(factory):
    if factory is sqlite_saver:
        pytest.importorskip("langgraph.checkpoint.sqlite.aio")
    runner = runner_for(Subject(factory))
    kept, notices = samples.review("it", runner, {})
    assert len(kept) == 1 and not notices
    assert samples.review("it", runner, kept) == (kept, [])
    emptied = {layout: replace(sample, folder=Folder()) for layout, sample in kept.items()}
    assert [each.weight for each in samples.review("it", runner, emptied)[1]] == [Weight.CHANGE]


def test_ids_that_the_subject_chose_must_come_back():
    class Renaming(reference_impls.FileJournal):
        async def append(self, *args, **options):
            return self.renamed(await super().append(*args, **options))

        async def read_events(self, *args, **options):
            return list(map(self.renamed, await super().read_events(*args, **options)))

        def renamed(self, event):
            return replace(event, id=event.id.upper())

    kept, _ = review(reference_impls.file_journal, {})
    (notice,) = review(Renaming, kept)[1]
    assert "ids or timestamps" in str(notice)


def test_data_that_cannot_be_moved_is_no_false_alarm():
    def tied_to_its_place(path):
        folder = path / uuid.uuid5(uuid.NAMESPACE_URL, str(path)).hex
        folder.mkdir(exist_ok=True)
        return reference_impls.FileStore(folder)

    kept, (notice,) = review(tied_to_its_place, {})
    assert not kept
    assert notice.weight == Weight.WARNING and "another place" in notice.what
