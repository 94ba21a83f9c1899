"""Reading the runs of a folder, sound or damaged. All of it blocks."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from conformance.seams import JournalEvent
from reference_impls.files import file_name, identifier_of
from reference_impls.history import vocabulary as words
from reference_impls.history.details import Details
from reference_impls.history.folder import NotFound, RunFolder
from reference_impls.history.listing import Listing
from reference_impls.history.salvage import Salvager
from reference_impls.history.summary import Summary
from reference_impls.history.summary_cache import SummaryCache
from reference_impls.line_log import DamagedLog


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    events: Sequence[JournalEvent]
    timeline_projection: Summary | None


@dataclass(frozen=True, slots=True, kw_only=True)
class PageQuery:
    after_seq: int
    before_seq: int | None
    limit: int
    invocation_id: str | None
    with_projection: bool


type Summarize = Callable[[], Summary]


class Reader:
    def __init__(self, root: Path, summaries: SummaryCache, *, shared: bool) -> None:
        self._root = root
        self._summaries = summaries
        self._shared = shared
        self._listing = Listing(root)
        self._salvager = Salvager(root)

    def runs(self, offset: int, limit: int | None) -> list[Summary]:
        runs = []
        for name in self._listing.newest_first()[offset:][:limit]:
            with suppress(NotFound):  # deleted just now
                runs.append(self._summary(self._folder(name)))
        return runs

    def page(self, run_id: str, query: PageQuery, *, skip_damage: bool) -> Page:
        if skip_damage:
            return self._salvaging(run_id, partial(_page, query=query))
        folder = self._folder(file_name(run_id))
        return _page(folder, lambda: self._summaries.of(folder), query)

    def detail[T](self, run_id: str, read: Callable[[Details], T]) -> T:
        return self._salvaging(run_id, lambda *source: read(Details(*source)))

    def _salvaging[T](self, run_id: str, read: Callable[[RunFolder, Summarize], T]) -> T:
        folder = self._folder(self._name_listed_as(run_id))
        if not self._salvager.knows(folder):
            with suppress(DamagedLog):
                return read(folder, lambda: self._sound_summary(folder))
        salvaged = self._salvager.salvage(folder)
        return read(salvaged, salvaged.summary.copy)

    def _summary(self, folder: RunFolder) -> Summary:
        try:
            if not self._salvager.knows(folder):
                with suppress(DamagedLog):
                    return self._sound_summary(folder)
            return self._salvager.summary(folder)
        except OSError as error:
            unreadable = Summary.blank(identifier_of(folder.name) or folder.name)
            unreadable.mark_damaged(str(error))
            return unreadable

    def _sound_summary(self, folder: RunFolder) -> Summary:
        run = self._summaries.of(folder)
        if folder.name != file_name(run.run_id):
            raise DamagedLog(f"{folder.name} holds run {run.run_id!r}")
        return run

    def _name_listed_as(self, run_id: str) -> str:
        """A folder with a name that no id has, such as `r (copy)`, is listed under that name."""
        name = file_name(run_id)
        if identifier_of(run_id) is None and not os.path.exists(self._root / name):
            with suppress(FileNotFoundError):
                return run_id if run_id in os.listdir(self._root) else name
        return name

    def _folder(self, name: str) -> RunFolder:
        return RunFolder(self._root, name, shared=self._shared)


def _page(folder: RunFolder, summarize: Summarize, query: PageQuery) -> Page:
    wanted = query.invocation_id
    run = None
    if query.with_projection:
        run = summarize()
    elif wanted is not None:
        with suppress(NotFound):
            run = summarize()
    with folder.events(after=query.after_seq, before=query.before_seq) as events:
        if wanted is not None:
            root_id = run.root_id if run else None
            events = (event for event in events if words.concerns(event, wanted, root_id))
        page = list(islice(events, query.limit))
    return Page(
        events=page if query.before_seq is None else page[::-1],
        timeline_projection=run if query.with_projection else None,
    )
