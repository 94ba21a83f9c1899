"""A result as plain lines, for the terminal and for pytest."""

import re
from collections.abc import Iterator
from textwrap import indent

from conformance.core.rules import RULES
lazy from conformance.core.results import Advice, Counterexample, Result

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """A subject's text, with nothing left in it that a terminal or a parser would act on."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def score(result: Result) -> str:
    """Beside any other verdict, the number of chances would read as a number of failures."""
    return f"holds {result.exercised}" if result.verdict == "holds" else str(result.verdict)


def describe(result: Result) -> str:
    """The rule, then each counterexample."""
    found = result.counterexamples
    parts = ["\n".join(_lines(each, "Here" if each is found[0] else "Also,")) for each in found]
    if result.verdict == "violated" and found and result.message != found[0].message:
        parts.insert(0, f"{result.message}. Mend the new one, or list a reason for each.")
    return printable("\n\n".join([RULES[result.rule].summary, *(parts or [result.message])]))


def describe_advice(advice: Advice) -> str:
    lines = _lines(advice.counterexample, "Here")
    return printable("\n".join([f"This changes no verdict: {advice.reason}.", "", *lines]))


def _lines(found: Counterexample, opening: str) -> Iterator[str]:
    yield f"{opening} {found.message}:"
    yield from (f"  {number:>2}. {step}" for number, step in enumerate(found.steps, 1))
    if found.got is not None:
        yield f"  got:    {found.got}".replace("\n", "\n          ")
        yield f"  wanted: {found.wanted}".replace("\n", "\n          ")
    if found.promise:
        yield f"  promise: {found.promise}"
    if found.traceback and found.traceback.rstrip() != found.got:
        yield indent(found.traceback.rstrip(), "  | ")
    if found.hit_rate != (1, 1):
        yield "  This does not happen every time: it showed again in {} of {} replays.".format(
            *found.hit_rate
        )
    if found.blocks:
        yield f"  It kept these from being judged: {', '.join(found.blocks)}"
    if found.command:
        yield f"  replay: {found.command}"
