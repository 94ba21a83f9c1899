"""What kind of wrong an answer or an error is, in words that leave out the particulars."""

import re
from collections.abc import Sequence
from typing import Any

from conformance.core.signatures import Harm
from conformance.core.tracebacks import Raised
from conformance.core.values import Summary, difference

_MISSING, _EXTRA, _OTHER = "data is missing", "there is extra data", "the data is another's"
_CUT = "text is cut short"
_LONG_TEXT = 64


def of_error(error: Raised) -> str:
    words = re.sub(r"""'[^']*'|"[^"]*"|\S*[\d/]\S*""", "", error.text).split()
    return " ".join([f"{error.type}:", *words[:5]])


def of_answer(got: Any, wanted: Any) -> tuple[str, Harm]:
    sign = _sign(got, wanted)
    return sign, Harm.LOST_DATA if sign in (_MISSING, _CUT) else Harm.WRONG_DATA


def _sign(whole_got: Any, whole_wanted: Any) -> str:
    if _unordered(whole_got) == _unordered(whole_wanted) and whole_got != whole_wanted:
        return "the order is wrong"
    _, got, wanted = difference(whole_got, whole_wanted) or ("", whole_got, whole_wanted)
    if isinstance(got, Summary) and isinstance(wanted, Summary):
        return _of_sizes(got.items, wanted.items)
    if isinstance(got, dict) and isinstance(wanted, dict) and len(got) == len(wanted):
        got, wanted = (
            str(next(k for k in a if k not in b)) for a, b in [(got, wanted), (wanted, got)]
        )
    if isinstance(got, str) and isinstance(wanted, str):
        return _of_text(got, wanted)
    if type(got) is type(wanted):
        return _of_sizes(got, wanted) if isinstance(got, list | tuple | dict) else _OTHER
    if isinstance(got or wanted, dict) and None in (got, wanted):
        return _MISSING if got is None else _EXTRA
    return f"{type(wanted).__name__} became {type(got).__name__}"


def _of_sizes(got: Any, wanted: Any) -> str:
    return _MISSING if len(got) < len(wanted) else _EXTRA if len(got) > len(wanted) else _OTHER


def _of_text(got: str, wanted: str) -> str:
    if len(got) >= _LONG_TEXT and wanted.startswith(got):
        return _CUT
    pairs = enumerate(zip(got, wanted, strict=False))
    at = next((index for index, (a, b) in pairs if a != b), min(len(got), len(wanted)))
    spoiled = wanted[at : at + 1] or "x"
    kinds = {
        "NUL": spoiled == "\0",
        "a lone surrogate": "\ud800" <= spoiled <= "\udfff",
        "white space": spoiled.isspace(),
        "text outside ASCII": not spoiled.isascii(),
    }
    return next((f"{kind} is changed" for kind, applies in kinds.items() if applies), _OTHER)


def _unordered(value: Any) -> str:
    if isinstance(value, Summary):
        value = value.items
    if isinstance(value, dict):
        value = [f"{key!r}: {_unordered(item)}" for key, item in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return f"[{', '.join(sorted(map(_unordered, value)))}]"
    return value if isinstance(value, str) else f"<{value!r}>"
