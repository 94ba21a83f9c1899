"""`@conformance.suite`: one pytest item for each rule and back end, sharing one exploration."""

import inspect
import pickle
import shlex
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from conformance import targets
from conformance.kinds import KINDS
from conformance.render.text import describe, printable
from conformance.results import Report, Result, Verdict
from conformance.rules import rules_for
from conformance.subject import BACKENDS, Subject, UsageError, as_subject, require_choice

_CASE = "conformance_case"  # the parameter that holds an item's rule and back end
_REPORT = "conformance_report"  # the plugin's fixture: bad usage is an error there, not a failure
_REPORTS = pytest.StashKey[dict[str, Report | UsageError]]()


def suite(kind: str, /, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Turn a factory into a test. Its parameters after `path` are pytest fixtures.

    The options are those of `Subject`.
    """
    if callable(kind):
        raise UsageError('name the kind: write @conformance.suite("store"), for example')
    require_choice("kind", kind, KINDS)

    def decorate(factory: Callable[..., Any]) -> Callable[..., None]:
        subject = Subject(factory, kind=kind, **options)
        parameters = inspect.signature(factory).parameters
        if "path" not in parameters:
            raise UsageError(f"{factory.__name__} must take `path`, the folder for its data")
        given = ("path", *KINDS[kind].factory_also_takes)
        fixtures = [name for name in parameters if name not in given]

        def test(*instance: Any, **values: Any) -> None:
            _conclude(values[_REPORT], *values[_CASE])

        # The fixtures are named here too, so that pytest sets them up and parametrizes them.
        names = dict.fromkeys([*fixtures, _CASE, _REPORT])
        kept = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        test.__dict__ |= factory.__dict__ | {"__signature__": inspect.Signature(kept)}
        test.__dict__["conformance_suite"] = subject, fixtures
        if not fixtures:
            test.__dict__["conformance_subject"] = subject  # so the command can load it too
        for name in ("__name__", "__qualname__", "__module__", "__doc__"):
            setattr(test, name, getattr(factory, name))
        cases = [
            (rule, backend) for rule in rules_for(kind) for backend in subject.backends or BACKENDS
        ]
        pytest.mark.parametrize(_CASE, cases, ids="-".join)(test)
        return test

    return decorate


def report_for(request: pytest.FixtureRequest) -> Report:
    """The first item of a suite explores for all the others."""
    subject, names = request.function.conformance_suite
    fixtures = {n: request.instance if n == "self" else request.getfixturevalue(n) for n in names}
    reports = request.config.stash.setdefault(_REPORTS, {})
    name = _suite_name(request.node)
    if name not in reports:
        try:
            reports[name] = _explore(request, name, subject, fixtures)
        except UsageError as error:
            reports[name] = error
    report = reports[name]
    if isinstance(report, UsageError):
        pytest.fail(printable(str(report)), pytrace=False)
    return report


def _suite_name(item: Any) -> str:
    """The item's id without its rule and back end."""
    case = "-".join(item.callspec.params[_CASE])
    base, _, ids = item.nodeid.partition("[")
    rest = ids.rpartition("]")[0].replace(case, "", 1).strip("-")
    return f"{base}[{rest}]" if rest else str(base)


def _explore(
    request: pytest.FixtureRequest, name: str, subject: Subject, fixtures: dict[str, Any]
) -> Report:
    from conformance import checking
    from conformance.engine import replays

    option = partial(request.config.getoption, default=None)
    overrides = {key: option(f"conformance_{key}") for key in ("profile", "seed")}
    factory = subject.factory
    siblings: list[Any] = [
        item.callspec.params[_CASE]
        for item in request.session.items
        if isinstance(item, pytest.Function)
        and item.originalname == request.node.originalname
        and _CASE in getattr(getattr(item, "callspec", None), "params", ())
        and _suite_name(item) == name
    ]
    selector = shlex.quote(
        f"{request.node.path}::{name.partition('::')[2].partition('[')[0]}".removeprefix(
            f"{Path.cwd()}/"
        )
    )
    job = checking.Job(
        as_subject(
            subject,
            factory=lambda path, **more: factory(path=path, **fixtures, **more),
            **{key: value for key, value in overrides.items() if value is not None},
        ),
        name,
        target=None if fixtures else targets.name_of(request.function),
        rules={rule for rule, _ in siblings},
        jobs=option("conformance_jobs"),
        cannot_fork=_why_not_fork(fixtures),
        replay_command=f"pytest {selector} --conformance-replay={{}}",
    )
    if file := option("conformance_replay"):
        saved = replays.load(Path(file))
        if saved.subject != name:
            return Report(name, saved.kind, saved.seed, "replay", saved.durability, ())
        return checking.replay(job, saved)
    report = checking.run(job)
    for warning in report.warnings:
        warnings.warn(pytest.PytestWarning(warning), stacklevel=1)
    return report


def _why_not_fork(fixtures: dict[str, Any]) -> str | None:
    """A live connection, lock or thread does not work as a copy in a child process."""
    for name, value in fixtures.items():
        try:
            pickle.dumps(None if name == "self" else value)
        except Exception:
            return f"the fixture `{name}` cannot be pickled: pass its address, not a live object"
    return None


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
