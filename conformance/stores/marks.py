"""Which traits make two breaches of a storage rule one fault."""

from collections import Counter

from conformance.core.scenario import Scenario
from conformance.core.signatures import trigger
from conformance.core.violations import Violation

_OF_PLAIN_CALLS = ("reads-match-writes", "paging-is-exact", "contiguous-seq")
_NO_DISTURBANCE = ("repeat", "look")


def marks_of(
    violation: Violation, scenario: Scenario, needs: Counter[str], writes: Counter[str]
) -> set[str]:
    rule, sign = violation.rules[0], violation.sign or violation.symptom
    marks = set()
    if violation.got and violation.traceback:  # an error from one line has one cause
        marks.add(violation.traceback.rpartition('  File "')[2].partition("\n")[0] + sign)
    if rule == "values-round-trip":  # each way of spoiling a value is mended on its own
        return marks | {sign}
    if rule in _OF_PLAIN_CALLS:  # the same steps, or other steps that came to the same calls
        return marks | {trigger(needs), f"{violation.message}, {sign}, after {trigger(+writes)}"}
    # A transaction that a fault leaves open shows as an error, lost data or half a write, in
    # whichever call it struck. So the same call struck is one fault, and so is the same outcome.
    steps = (inner for step in scenario for inner in step.walk())
    faults = [step for step in steps if step.inner and step.op not in _NO_DISTURBANCE]
    marks |= {f"{fault.op} in {fault.inner[0].op}" for fault in faults}
    outcome = sign if violation.gist or sign == "no order fits" else violation.symptom
    return marks | {outcome}
