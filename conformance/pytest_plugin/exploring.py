"""The one exploration behind all the items of a suite."""

import math
import pickle
import shlex
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from conformance.checking import check as checking
from conformance.core import targets
from conformance.core.results import Report
from conformance.core.subject import Subject, UsageError
from conformance.pytest_plugin.gathering import EXPLORED
from conformance.pytest_plugin.items import fixture_options
from conformance.pytest_plugin.names import CASE, without_case
from conformance.report.text import printable
from conformance.sandbox.workers import default_width
from conformance.search import replays

_Cases = set[tuple[str, str]]

_REPORTS = pytest.StashKey[dict[str, Report | UsageError]]()
_SELECTED = pytest.StashKey[dict[str, _Cases]]()


def report_for(request: pytest.FixtureRequest, default_seed: int) -> Report:
    """The first item of a suite explores for all the others."""
    subject, names = request.function.conformance_suite
    fixtures = {n: request.instance if n == "self" else request.getfixturevalue(n) for n in names}
    reports = request.config.stash.setdefault(_REPORTS, {})
    name = suite_name(request.node)
    if name not in reports:
        try:
            named = fixture_options(subject).items()
            subject = replace(subject, **{k: request.getfixturevalue(n) for k, n in named})
            job = _job(request, name, _configured(subject, request.config, default_seed), fixtures)
            reports[name] = request.node.stash[EXPLORED] = _explore(job, request.session)
        except UsageError as error:
            reports[name] = error
        except BaseException as error:  # such as pytest-timeout's: the next item would meet it too
            reports[name] = UsageError(f"this suite's exploration was cut short by {error!r}")
            raise
        else:
            for warning in request.node.stash[EXPLORED].warnings:
                warnings.warn(pytest.PytestWarning(warning), stacklevel=1)
    report = reports[name]
    if isinstance(report, UsageError):
        pytest.fail(printable(str(report)), pytrace=False)
    return report


def suite_name(item: Any) -> str:
    return without_case(item.nodeid, "-".join(item.callspec.params[CASE]))


def _selected(session: pytest.Session) -> dict[str, _Cases]:
    """The rules and back ends that this run wants, by suite."""
    if _SELECTED not in session.stash:
        suites = session.stash[_SELECTED] = defaultdict[str, _Cases](set)
        for item in session.items:
            if case := getattr(getattr(item, "callspec", None), "params", {}).get(CASE):
                suites[suite_name(item)].add(case)
    return session.stash[_SELECTED]


def _configured(subject: Subject, config: pytest.Config, default_seed: int) -> Subject:
    """pytest's options override the suite's."""
    seeds = (config.option.conformance_seed, subject.seed, default_seed)
    seed = next(each for each in seeds if each is not None)
    return replace(subject, seed=seed, profile=config.option.conformance_profile or subject.profile)


def _job(
    request: pytest.FixtureRequest, name: str, subject: Subject, fixtures: dict[str, Any]
) -> checking.Job:
    def factory(path: Path, **more: Any) -> Any:
        return subject.factory(path=path, **fixtures, **more)

    is_loadable = hasattr(request.function, "conformance_subject")
    function = f"{request.node.path}::{name.partition('::')[2].partition('[')[0]}"
    selector = shlex.quote(function.removeprefix(f"{Path.cwd()}/"))
    return checking.Job(
        replace(subject, factory=factory),
        name,
        target=targets.name_of(request.function) if is_loadable else None,
        rules={rule for rule, _ in _selected(request.session)[name]},
        jobs=_jobs(request.session),
        cannot_fork=_why_not_fork(fixtures),
        replay_command=f"pytest {selector} --conformance-replay={{}}",
    )


def _explore(job: checking.Job, session: pytest.Session) -> Report:
    if file := session.config.option.conformance_replay:
        saved = replays.load(Path(file))
        if saved.subject != job.name:
            return Report(job.name, saved.kind, saved.seed, "replay", saved.durability, ())
        return checking.replay(job, saved)
    report, cases = checking.run(job), _selected(session)[job.name]
    results = tuple(each for each in report.results if (each.rule, each.backend) in cases)
    advice = tuple(each for each in report.advice if (each.rule, each.backend) in cases)
    return replace(report, results=results, advice=advice)


def _jobs(session: pytest.Session) -> int:
    """Under xdist, the suites that can run at one time divide the cores among them."""
    given: int | None = session.config.option.conformance_jobs
    workers: int = getattr(session.config, "workerinput", {}).get("workercount", 1)
    rivals = min(workers, len(_selected(session)))
    return math.ceil(default_width() / rivals) if given is None else given


def _why_not_fork(fixtures: dict[str, Any]) -> str | None:
    """A live connection, lock or thread does not work as a copy in a child process."""
    for name, value in fixtures.items():
        try:
            pickle.dumps(None if name == "self" else value)
        except Exception:
            return f"the fixture `{name}` cannot be pickled: pass its address, not a live object"
    return None
