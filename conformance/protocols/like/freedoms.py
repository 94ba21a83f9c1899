"""How a model says what it leaves to the subject."""

from collections.abc import Iterable, MappingView, Sequence, Set
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn


class Senseless(BaseException):
    """The call makes no sense in this state. No `except Exception` in a model can hide this."""


@dataclass(frozen=True)
class Chosen:
    """Stands for a value that the subject picks. The same call always makes the same stand-ins."""

    method: str
    place: int  # among those that the call made
    call: int

    def __repr__(self) -> str:
        return f"<chosen in {self.method}>"

    def __str__(self) -> NoReturn:
        raise TypeError("a chosen() value cannot be formatted: in an error's text, write {value!r}")

    def __format__(self, _: str) -> NoReturn:
        self.__str__()

    def __lt__(self, _: object) -> NoReturn:
        raise TypeError(
            "a chosen() value cannot be sorted: keep the order of insertion, or use any_order()"
        )

    __le__ = __gt__ = __ge__ = __lt__


@dataclass(frozen=True)
class AnyOrder:
    items: list[Any]
    or_more: bool = False  # the answer may have other items too

    def __bool__(self) -> bool:
        return self.or_more or bool(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Any:
        return iter(self.items)

    def __repr__(self) -> str:
        return f"any_order({self.items!r})"


@dataclass
class Turn:
    """One run of one method. A method that calls `one_of` is run once for each way it can go."""

    method: str
    call: int
    script: Sequence[int] = ()  # which item each `one_of` gives; past its end, the first
    widths: list[int] = field(default_factory=list)  # how many items each was offered
    stand_ins: int = 0


TURN = ContextVar[Turn]("TURN")


def chosen() -> Any:
    """A stand-in for a value that the subject picks, such as an id or a time.

    It matches whatever the subject first gives, and must stay that. It can be stored, hashed and
    tested for equality. It cannot be sorted or formatted.
    """
    turn = TURN.get(None)
    if turn is None:  # the class is being used as an ordinary fake
        return object()
    turn.stand_ins += 1
    return Chosen(turn.method, turn.stand_ins, turn.call)


def listed[T](items: Iterable[T]) -> list[T]:
    """The order of a set changes from run to run, and what the kit learns of a model must not."""
    is_set = isinstance(items, Set) and not isinstance(items, MappingView)
    return sorted(items, key=repr) if is_set else list(items)


def any_order(items: Iterable[Any]) -> Any:
    """An answer that has these items, in whatever order."""
    return AnyOrder(listed(items)) if TURN.get(None) else list(items)


def one_of[T](items: Iterable[T]) -> T:
    """Any one of these. The method goes on with each in turn, and the subject may match any."""
    options, turn = listed(items), TURN.get(None)
    if not options:
        raise TypeError("one_of() was given nothing to choose from: handle the empty case first")
    if turn is None:
        return options[0]
    turn.widths.append(len(options))
    place = len(turn.widths) - 1
    return options[turn.script[place] if place < len(turn.script) else 0]


def assume(condition: object) -> None:
    """Unless the condition holds, this call makes no sense here, and the kit does not make it."""
    if not condition:
        raise Senseless
