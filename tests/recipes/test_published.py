"""The table in docs/recipes.md is what the kit finds."""

import pytest

from tests.commands import ROOT
from tests.recipes.table import COLUMNS, ROWS, cells

STORED, SHOWN_AGAIN = "write-before-emit", "no-reemit-on-resume"

# The other cells of LangGraph's rows do not depend on the mode or the channel.
ONLY = {
    "LangGraph, default durability, `updates`": [STORED],
    "LangGraph, `exit`, `updates`": [STORED, "snapshot-mismatch"],
    "LangGraph, `sync`, `updates`, parallel nodes": [STORED, SHOWN_AGAIN],
    "LangGraph, `sync`, `updates` and `custom`": [STORED],
    "LangGraph, `sync`, `checkpoints`": [STORED, SHOWN_AGAIN],
}


@pytest.mark.parametrize("row", ROWS)
def test_the_docs_say_what_it_does(row):
    lines = (ROOT / "docs/recipes.md").read_text().splitlines()
    [line] = [line for line in lines if line.startswith(f"| {row} |")]
    documented = dict(zip(COLUMNS, line.strip("| ").split(" | ")[1:], strict=True))
    rules = ONLY.get(row, list(COLUMNS))

    assert cells(row, rules) == [documented[rule] for rule in rules]
