"""Prints the table in docs/recipes.md: `python -m tests.recipes.table [PART OF A ROW'S NAME]`.

Each column is a few scenarios, judged by the kit. `tests/recipes/confirm.py` does without the kit.
"""

import pkgutil
import sys
from functools import partial

import conformance
from conformance.core.scenario import step
from tests.recipes.playing import play
from tests.recipes.rows import ROWS

ONE, TWO, RESUME = step("start", calls=[1]), step("start", calls=[2], slow=True), step("resume")


def kill(call, seam, nth=1):
    return step("kill", call, seam=seam, nth=nth)


# Each rule's heading, and what to say when it holds and when it does not.
COLUMNS = {
    "write-before-emit": ("Stored before it is shown", "yes", "no"),
    "no-reemit-on-resume": ("Shown again on resume", "no", "yes"),
    "effect-happens-once": ("Killed in a tool, it works", "once", "twice"),
    "calls-have-results": ("The next turn after that is", "valid", "rejected"),
}
SCENARIOS = [
    *([kill(ONE, "observer", nth), RESUME] for nth in (1, 2, 3)),
    [kill(TWO, "tool", 2), RESUME],
    [kill(ONE, "tool"), RESUME],
    [kill(ONE.but(slow=True), "tool"), step("follow_up")],
]


def subject(row):
    module, options = ROWS[row]
    return conformance.Subject(partial(pkgutil.resolve_name(f"{module}:Recipe"), **options))


def cells(row):
    clients = play(subject(row), *SCENARIOS)
    broken = {violation.rules[0] for client in clients for violation in client.ignored}
    tried = {rule for client in clients for rule in client.tally.exercised}
    found = [
        violated if rule in broken else holds if rule in tried else "not tried"
        for rule, (_, holds, violated) in COLUMNS.items()
    ]
    return found + [f"also breaks {rule}" for rule in sorted(broken - COLUMNS.keys())]


if __name__ == "__main__":
    print("| Runtime and channel |", " | ".join(each[0] for each in COLUMNS.values()), "|")
    print("|---" * (1 + len(COLUMNS)) + "|")
    for row in ROWS:
        if "".join(sys.argv[1:]) in row:
            print(f"| {row} |", " | ".join(cells(row)), "|", flush=True)
