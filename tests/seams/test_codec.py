import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.core.values import same
from conformance.seams import (
    RunFinished,
    StepCompleted,
    StepRecord,
    StopReason,
    UnsupportedSchema,
    decode,
    encode,
)
from conformance.stores.pools import AWKWARD, ORDINARY

TEXT = st.text(st.sampled_from("a$\\\x00\n\u2028\ud83d\ude00é")) | st.sampled_from(
    ["$int", "$$", "$str"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=8,
)


def holding(value, text=""):
    step = StepRecord(index=1, raw_output=text, parse_ok=True, tool_arguments={text: value})
    return StepCompleted(step=step)


@settings(derandomize=True, deadline=None, database=None)
@given(JSON | st.sampled_from([*ORDINARY.values(), *AWKWARD.values()]), TEXT)
def test_any_value_comes_back_from_one_line_of_strict_json(value, text):
    line = encode(holding(value, text))
    assert same(decode(line), holding(value, text))
    assert len(line.decode().splitlines()) == 1
    json.loads(line, parse_constant=pytest.fail)


def test_an_integer_past_pythons_digit_limit():
    assert decode(encode(holding(10**5000))) == holding(10**5000)


@pytest.mark.parametrize("value", [(1,), {1}, b"x", {1: 2}, object()])
def test_what_would_change_is_refused(value):
    with pytest.raises(ValueError, match="JSON"):
        encode(holding(value))


def test_version_1_stays_readable():
    line = b'{"type":"run_finished","stop_reason":"finished","answer":"x","schema_version":1}'
    assert decode(line) == RunFinished(stop_reason=StopReason.FINISHED, answer="x")


def test_a_newer_version_is_not_damage():
    with pytest.raises(UnsupportedSchema):
        decode(b'{"type":"from_the_future","schema_version":2}')


@pytest.mark.parametrize("line", [b"", b"[]", b"{}", b'{"type":"intent"}', b'{"type":[]}'])
def test_damage_is_a_value_error(line):
    with pytest.raises(ValueError):
        decode(line)
