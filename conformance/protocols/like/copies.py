"""Pickling a user's values, even if their classes were made inside a function."""

import gc
import io
import pickle
import sys
from contextlib import suppress
from functools import cache, reduce
from types import FunctionType
from typing import Any

_UNNAMED: dict[int, Any] = {}  # classes and functions that no import finds, by address


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and not _is_importable(value):
            _UNNAMED[id(value)] = value
            return _at_address, (id(value),)
        return NotImplemented


def freeze(value: Any, *, canonical: bool = False) -> bytes:
    """`canonical` bytes do not depend on which parts are one object, so they can be compared."""
    with suppress(pickle.PicklingError):  # which is twice as quick, and nearly always enough
        return _dumped(pickle.Pickler, value, canonical)
    return _dumped(_Pickler, value, canonical)


class _SortingPickler(_Pickler):
    def persistent_id(self, value: Any) -> Any:
        return sorted(map(with_sets_sorted, value)) if type(value) in (set, frozenset) else None


def with_sets_sorted(value: Any) -> bytes:
    """Canonical bytes, and slow to make. A copy of a set may hold its items in another order."""
    return _dumped(_SortingPickler, value, canonical=True)


def _dumped(cls: type[pickle.Pickler], value: Any, canonical: bool) -> bytes:
    pickler = cls(file := io.BytesIO())
    pickler.fast = canonical
    pickler.dump(value)
    return file.getvalue()


thaw = pickle.loads


@cache
def _is_importable(value: Any) -> bool:
    module, names = sys.modules.get(value.__module__), value.__qualname__.split(".")
    found = reduce(lambda holder, name: getattr(holder, name, None), names, module)
    return found is value or value.__module__ == "builtins"


def _at_address(address: int) -> Any:
    """A fork has all that its parent had, at the same addresses."""
    if address not in _UNNAMED:
        _UNNAMED.update({id(each): each for each in _classes() if id(each) == address})
    if address not in _UNNAMED:
        _UNNAMED.update({id(each): each for each in gc.get_objects() if id(each) == address})
    return _UNNAMED[address]


def _classes() -> set[type]:
    found, waiting = set[type](), [object]
    while waiting:
        new = set(type.__subclasses__(waiting.pop())) - found
        found |= new
        waiting += new
    return found
