"""xdist's default scheduler, but a suite is never split, so it is explored once."""

from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from typing import Any

from xdist.scheduler import LoadScheduling  # type: ignore[import-untyped]

from conformance.pytest_plugin.names import suite_of

_TO_START = 2  # a worker runs an item only once it knows the next


class SuiteScheduling(LoadScheduling):  # type: ignore[misc]
    def _send_tests(self, node: Any, num: int) -> None:
        held = self.node2pending[node]
        goal = len(held) + num
        while self.pending and len(held) < goal:
            suite = self._suites.get(self.pending[0])
            if suite is None:
                ahead = self.pending[: goal - len(held)]
                plain = list(takewhile(lambda item: item not in self._suites, ahead))
                super()._send_tests(node, len(plain))
            elif len(held) < _TO_START:
                size = sum(item in suite for item in self.pending)
                self.pending.sort(key=lambda item: item not in suite)
                super()._send_tests(node, size)
                goal = min(goal, _TO_START)  # nothing more should wait behind the exploration
            else:
                return  # the suite goes to whichever worker is free first

    @cached_property
    def _suites(self) -> dict[int, set[int]]:
        """For each item of a suite, all the items of that suite."""
        members: dict[str, set[int]] = defaultdict(set)
        for item, item_id in enumerate(self.collection):
            if name := suite_of(item_id):
                members[name].add(item)
        return {item: suite for suite in members.values() for item in suite}
