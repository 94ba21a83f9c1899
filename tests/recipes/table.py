"""Prints the tables in docs/recipes.md: `python -m tests.recipes.table [PART OF A ROW'S NAME]`.

Each column is a few scenarios, judged by the kit. `tests/recipes/confirm.py` does without the kit.
"""

import pkgutil
import re
import sys
from functools import partial

import conformance
from conformance.core.scenario import step
from tests.recipes.playing import play
from tests.recipes.rows import FRAMEWORKS, ROWS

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
FRAMEWORK_COLUMNS = ("A raising observer", "A changed prompt", "A renamed tool")
# Their recipes read events in a loop of their own, and catch the error there. The kit cannot see
# that, but `confirm.py` does.
READ_IN_A_LOOP = ("LangGraph, `sync`", "DBOS", "ADK")


def subject(row):
    module, options = (ROWS | FRAMEWORKS)[row]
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


def framework_cells(row):
    # The second kill shows that there is a stored run.
    killed = kill(step("start", calls=[1, 1], slow=True), "tool", 2), kill(RESUME, "tool")
    changes = ([*killed, RESUME.but(change=name), RESUME] for name in ("prompt", "tool_name"))
    observed, *changed = play(subject(row), [ONE.but(observer_fails=[1])], *changes)
    contained = "never reaches it" if row in READ_IN_A_LOOP else "is contained"
    return [
        outcome(observed, "sink-failure-contained", contained),
        *(outcome(client, "snapshot-mismatch", "is rejected") for client in changed),
    ]


def outcome(client, rule, if_it_holds):
    """What the rule's message says, less its subject."""
    for violation in client.ignored:
        if rule in violation.rules:
            return re.sub(
                r"a (raising observer|changed (prompt|tool name)) ", "", violation.message
            )
    return if_it_holds if client.tally.exercised[rule] else "not tried"


def print_table(headings, rows, judge):
    print("|", " | ".join(headings), "|")
    print("|---" * len(headings) + "|")
    for row in rows:
        if "".join(sys.argv[1:]) in row:
            print(f"| {row} |", " | ".join(judge(row)), "|", flush=True)


if __name__ == "__main__":
    print_table(["Runtime and channel", *(each[0] for each in COLUMNS.values())], ROWS, cells)
    print()
    print_table(["Runtime", *FRAMEWORK_COLUMNS], FRAMEWORKS, framework_cells)
