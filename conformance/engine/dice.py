"""A Hypothesis back end that only rolls dice, as the machines' pools hold the near misses.

Hypothesis' own first parses every local module for constants. That takes longer than a machine's
whole run, and makes what a seed means depend on what has been imported.
"""

from random import Random
from typing import Any, NoReturn

from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider


def backend(random: Random) -> str:
    """Register a back end that draws from `random`. Returns its name, for `settings`."""

    class Dice(PrimitiveProvider):
        def draw_boolean(self, p: float = 0.5) -> bool:
            return random.random() < p

        def draw_integer(self, min_value: Any = None, max_value: Any = None, **_: Any) -> int:
            return random.randint(min_value, max_value)

        def draw_float(self, *_: Any, **__: Any) -> NoReturn:
            raise TypeError("a machine draws from pools: use `sampled_from`")

        draw_string = draw_bytes = draw_float

    AVAILABLE_PROVIDERS[__name__] = Dice
    return __name__
