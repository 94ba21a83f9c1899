"""Whether the model's words come back to it as they were sent."""

import json
import re

from conformance.recipes.tokens import Token, tokens_in

# It follows a result or an answer. Two characters end a line for `str.splitlines`, and the others
# take two, three and four bytes in UTF-8.
ODD_TEXT = " é漢😀\u2028\x85."

_AS_JSON = json.dumps(ODD_TEXT[:4]).strip('"').replace("\\", "")
_SCRAP = re.compile(r"answer_\d+_(?![0-9a-f]{8})[0-9a-f]{0,7}?(answer_|(?![0-9a-f]))")
_CAVEAT = re.compile("interrupt|incomplete|partial|truncat|abort|error|fail|cut ", re.IGNORECASE)


def with_odd_text(request: str) -> tuple[Token, ...]:
    """The tokens that its letters still follow in a request's JSON, however often it is escaped."""
    parts = request.replace("\\", "").split(_AS_JSON)[:-1]
    return tuple(token for part in parts for token in tokens_in(part[-30:])[-1:])


def scrap_in(request: str) -> str | None:
    """Whether a request holds the start of an answer: "joined" to another answer, or "alone" with
    no word that it was cut short."""
    if not (found := _SCRAP.search(request)):
        return None
    return "joined" if found[1] else None if _CAVEAT.search(request) else "alone"
