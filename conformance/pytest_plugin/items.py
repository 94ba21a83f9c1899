"""From a factory to pytest items, and from a result to an item's outcome."""

import inspect
from collections.abc import Callable
from itertools import product
from typing import Any

import pytest

from conformance.core import servers
from conformance.core.kinds import KINDS
from conformance.core.results import Report, Result, Verdict
from conformance.core.rules import rules_for
from conformance.core.subject import BACKENDS, Subject, UsageError, require_choice
from conformance.pytest_plugin.names import CASE
from conformance.report.text import describe, printable

_REPORT = "conformance_report"  # the plugin's fixture: bad usage is an error there, not a failure


def suite(
    kind: str = "like", /, **options: Any
) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Turn a factory into a test. Its parameters after `path` are pytest fixtures.

    The options are those of `Subject`.
    """
    if callable(kind) or (kind == "like" and "like" not in options):
        raise UsageError('name the kind: write @conformance.suite("store"), for example')
    require_choice("kind", kind, KINDS)

    def decorate(factory: Callable[..., Any]) -> Callable[..., None]:
        subject = Subject(factory, kind=kind, **options)
        parameters = inspect.signature(factory).parameters
        if "path" not in parameters:
            raise UsageError(f"{factory.__name__} must take `path`, the folder for its data")
        if subject.server and "server" not in parameters:
            raise UsageError(servers.NOT_TAKEN)
        given = ("path", *KINDS[kind].factory_also_takes, *["server"] * bool(subject.server))
        fixtures = [name for name in parameters if name not in given]

        def test(*instance: Any, **values: Any) -> None:
            _conclude(values[_REPORT], *values[CASE])

        # The fixtures are named here too, so that pytest sets them up and parametrizes them.
        names = dict.fromkeys([*fixtures, *fixture_options(subject).values(), CASE, _REPORT])
        kept = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        test.__dict__ |= factory.__dict__ | {"__signature__": inspect.Signature(kept)}
        test.__dict__["conformance_suite"] = subject, fixtures
        if not fixtures and not fixture_options(subject):
            test.__dict__["conformance_subject"] = subject  # so the command can load it too
        for name in ("__name__", "__qualname__", "__module__", "__doc__"):
            setattr(test, name, getattr(factory, name))
        cases = list(product(rules_for(kind), subject.backends or BACKENDS))
        pytest.mark.parametrize(CASE, cases, ids="-".join)(test)
        return test

    return decorate


def fixture_options(subject: Subject) -> dict[str, str]:
    """The options that name a fixture in place of a value."""
    options = {"server": subject.server, "crash_server": subject.crash_server}
    return {k: name for k, name in options.items() if isinstance(name, str) and name.isidentifier()}


def _conclude(report: Report, rule: str, backend: str) -> None:
    found = (each for each in report.results if (each.rule, each.backend) == (rule, backend))
    result = next(found, Result(rule, backend, Verdict.SKIPPED, message="not in the replay file"))
    if result.verdict == Verdict.SKIPPED:
        pytest.skip(printable(result.message))
    if result.verdict == Verdict.KNOWN:
        pytest.xfail(printable(result.message))
    if result.verdict != Verdict.HOLDS:
        heading = f"{rule} is {result.verdict} on {backend} (--conformance-seed={report.seed})"
        pytest.fail(f"{heading}\n{describe(result)}", pytrace=False)
