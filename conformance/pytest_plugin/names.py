"""Item ids. Under xdist they are all that the controller knows of an item."""

import re
from functools import cache

lazy from conformance.core.rules import RULES
lazy from conformance.core.subject import BACKENDS

CASE = "conformance_case"  # the parameter that holds an item's rule and back end


def without_case(item_id: str, case: str) -> str:
    """A suite's name is the id of any of its items, less the rule and back end."""
    path, colons, name = item_id.partition("::")
    name, _, ids = name.partition("[")
    rest = ids.rpartition("]")[0].replace(case, "", 1).strip("-")
    return f"{path}{colons}{name}[{rest}]" if rest else f"{path}{colons}{name}"


def suite_of(item_id: str) -> str | None:
    """The name of the suite, if the id looks like that of a suite's item."""
    case = _case_pattern().search(item_id) if item_id.endswith("]") else None
    return without_case(item_id, case[0]) if case else None


@cache
def _case_pattern() -> re.Pattern[str]:
    return re.compile(rf"(?<=[\[-])({'|'.join(RULES)})-({'|'.join(BACKENDS)})(?=[\]-])")
