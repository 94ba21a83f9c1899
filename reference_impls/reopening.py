"""The record that carries on a cancelled run.

It is a second `RunStarted`, straight after the `RunFinished` that it names. Every store already
keeps that type, and a loop that does not know of reopening still sees a cancelled run.
"""

from conformance.seams import Record, RunStarted

_KEY = "reopens"


def reopening(end_seq: int) -> RunStarted:
    return RunStarted(parameters={_KEY: str(end_seq)}, messages=())


def is_reopening(record: Record) -> bool:
    return isinstance(record, RunStarted) and record.parameters.keys() == {_KEY}
