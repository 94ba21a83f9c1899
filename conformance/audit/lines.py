"""A second look at a line that did not decode: is it harmless, and if not, what happened to it?"""

import re
from itertools import accumulate

import msgspec

from conformance.audit.findings import Fault, Objection

DEEPEST = 1000  # levels of nesting, far inside what the decoder's stack can take
REFUSALS = (msgspec.DecodeError, UnicodeError, RecursionError)

# An escaped backslash, or a pair of surrogates, or else (captured) half of a pair.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_SEQ_KEY = re.compile(r'"seq"\s*:')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_BRACKET = re.compile(r"[][{}]")
_SYNTAX = msgspec.json.Decoder(msgspec.Raw)


def reread[Entry](line: str, decoder: msgspec.json.Decoder[Entry]) -> Entry | Objection | None:
    """The entry after all, or what is wrong, or `None` for a blank line."""
    text = line.lstrip("\ufeff").strip()
    if not text:
        return None
    if nests_too_deeply(text):
        return Fault.BAD_ENVELOPE, f"it nests more than {DEEPEST:,} deep"
    # JSON allows half a surrogate pair and the decoder does not, so it is read as plain letters.
    if "\\u" in text:
        text = _ESCAPE.sub(lambda found: f"\\{found[0]}" if found[1] else found[0], text)
    try:
        _SYNTAX.decode(text)
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        return Fault.BAD_ENVELOPE, _in_plain_words(str(error))
    except UnicodeError:
        return Fault.TORN_LINE, "it holds bytes that are not UTF-8"
    except msgspec.DecodeError as error:
        return _damage(text, str(error), is_last=not line.endswith("\n"))


def nests_too_deeply(line: str) -> bool:
    if line.count("[") + line.count("{") <= DEEPEST:
        return False
    brackets = _BRACKET.finditer(_STRING.sub("", line))
    depths = accumulate(1 if bracket[0] in "[{" else -1 for bracket in brackets)
    return any(depth > DEEPEST for depth in depths)


def most_entries_in(line: str) -> int:
    return max(1, len(_SEQ_KEY.findall(line)))


def _damage(text: str, error: str, *, is_last: bool) -> Objection:
    if "\0" in text:
        return Fault.TORN_LINE, "it holds NUL bytes, as a power cut leaves"
    if "trailing characters" in error and re.search(r"}\s*{", text):
        return Fault.JOINED_LINES, "entries share a line, with no newline between them"
    if text.count('{"seq"') > 1 and text.endswith("}"):
        return Fault.JOINED_LINES, "an entry was cut short, and the next one follows on its line"
    if constant := re.search(r"[:,\[]\s*(NaN|-?Infinity)", _STRING.sub('""', text)):
        return Fault.BAD_ENVELOPE, f"{constant[1]} is not JSON"
    if "truncated" in error:
        return Fault.TORN_LINE, f"the {'file' if is_last else 'line'} ends inside an entry"
    return Fault.TORN_LINE, f"not JSON: {error.removeprefix('JSON is malformed: ')}"


def _in_plain_words(error: str) -> str:
    problem, _, place = error.partition(" - at `$.")
    problem = problem.replace("Object missing required field", "it lacks")
    problem = problem.replace("Invalid enum value", "unknown value")
    problem = problem[0].lower() + problem[1:200]
    return f"`{place}: {problem}" if place else problem
