"""The machine for a subject. A check runs the same one that `conformance.machine` returns."""

import weakref
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from conformance.checking import planning
from conformance.checking.check import named_job, prepared
from conformance.core.rules import rules_for
from conformance.core.subject import Factory, Subject, as_subject
from conformance.core.violations import Violation
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import Sandbox
from conformance.sandbox.scratch import scratch_folder
from conformance.search.machine import Machine


def machine(
    kind: str | Subject | Factory, factory: Subject | Factory | None = None, /, **options: Any
) -> type[Machine]:
    """A Hypothesis machine for the subject, to run under your own settings, or to subclass.

    It has every fault and rule that `check` tries on generated steps, and none of the sweeps.
    The kind may be left out, as in `machine(factory, like=Model)`.
    """
    given: Any = kind if factory is None else factory
    subject = as_subject(given, **options, **({} if factory is None else {"kind": kind}))
    with prepared(named_job(subject)) as (setup, backends):
        rules = set(rules_for(setup.kind)) - planning.not_applicable(setup).keys()
        setup = replace(setup, rules=rules)
    return planning.machine_for(setup, _InTheUsersTest(setup, next(iter(backends))))


class _InTheUsersTest:
    """A broken rule is an `AssertionError`, so that Hypothesis itself shrinks and reports it."""

    def __init__(self, setup: Setup, backend: str) -> None:
        self._setup, self._backend = setup, backend
        self._sandboxes: dict[type[Client], Sandbox] = {}
        self._exits = ExitStack()
        weakref.finalize(self, self._exits.close)

    def begin(self, client_class: type[Client]) -> Client:
        if not self._sandboxes:
            self._setup = replace(self._setup, scratch=self._exits.enter_context(scratch_folder()))
        if client_class not in self._sandboxes:
            self._sandboxes[client_class] = self._setup.sandbox(self._backend)
            self._exits.callback(self._sandboxes[client_class].stop)
        return client_class(self._setup, self._sandboxes[client_class], self._matters)

    def _matters(self, violation: Violation) -> bool:
        known = self._setup.subject.reasons_known(violation.rules[0], self._backend)
        return not (known or violation.advice)

    def broke(self, client: Client) -> None:
        assert client.violation
        found = client.counterexample()
        facts = [f"got:    {found.got}", f"wanted: {found.wanted}"] if found.got else []
        heading = f"{' and '.join(client.violation.rules)}: {found.message}"
        raise AssertionError(
            "\n    ".join([heading, *found.steps, *facts, found.traceback or ""]).rstrip()
        )

    def end(self, client: Client) -> None:
        if not client.finished:  # whatever went wrong may have left the process in a state
            client.sandbox.stop()
