"""Texts for a parser: what trips up parsers in general, and near misses of the user's samples."""

import random
import re
from collections.abc import Iterator, Sequence

_CALL_KEYS = (("tool", "arguments"), ("name", "args"), ("tool_name", "tool_arguments"))
_CALL_VALUES = (('"x"', "{}"), ("null", "{}"), ("1", "{}"), ('"x"', "[]"), ('"x"', "null"))
AWKWARD = (
    *("", " ", "\n", "hello", "\x00", "a\ud800b", "\ufeff{}", "😀", "x" * 100_000),
    *("{", "}", "{}", "[]", "[1]", "null", "true", "1", '"text"', "NaN", "1e999", "9" * 5000),
    *("```", "``````", "```json\n```", "```json\n{}\n```", "```json\n[]", "<a>", "</a>", "/", ":"),
    *('{"a": "\\ud83d\\ude00"}', '{"a": "\\ud800"}', '{"a": 1, "a": 2}', '{"a": NaN}', "{'a': 1}"),
    *("[" * 300 + "]" * 300, "[" * 20_000, '{"a":' * 5000),
    *(f'{{"{tool}": {x}, "{args}": {y}}}' for tool, args in _CALL_KEYS for x, y in _CALL_VALUES),
    *(f'{{"{key}": {x}}}' for key in ("tool", "answer", "text") for x in ("null", "1", '"x"')),
)
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\{[^{}]*\}|\w+')
_STAND_INS = ("", "null", "1", "[]", "{}", '""', '"\\ud800"', "NaN", "[" * 300 + "]" * 300)


def near_misses(samples: Sequence[str], rng: random.Random) -> Iterator[str]:
    for text in samples:
        yield from (text * 2, f"```json\n{text}\n```", f" {text}\r\n", f"Sure! {text}")
        yield from (text[:cut] for cut in rng.sample(range(len(text)), min(len(text), 30)))
        for token in list(_TOKEN.finditer(text))[:30]:
            yield from (text[: token.start()] + other + text[token.end() :] for other in _STAND_INS)
