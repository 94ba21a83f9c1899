"""The journal: what happened in a run, for people to look back on."""

from reference_impls.journal.file import FileJournal

__all__ = ["FileJournal"]
