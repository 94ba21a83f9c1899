"""Acting just before a worker thread of the subject's uses a database, a file or a socket.

Those are the only moments at which another handle can come between two parts of a sync call. A
statement inside a SQLite transaction is left out, since the database keeps others away from it.
"""

import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import BuiltinFunctionType, MethodDescriptorType
from typing import Any

from conformance.core.tracebacks import place_in_subject
from conformance.injection import monitoring

_STORAGE_CALLS = {
    "sqlite3": {"execute", "executemany", "executescript"},
    "_io": {"open", "read", "readline", "write", "truncate", "flush", "close", "__exit__"},
    "posix": {"open", "read", "write", "replace", "rename", "link", "unlink", "remove", "mkdir"}
    | {"stat", "listdir", "scandir", "truncate", "ftruncate"},
    "fcntl": {"flock", "lockf"},
    "_socket": {"send", "sendall"},
}


@contextmanager
def watched(before: Callable[[str], object]) -> Iterator[None]:
    """`before` is told the line in the subject. The calling thread, the loop's, is left alone."""
    spared = threading.get_ident(), threading.main_thread().ident

    def on_call(code: object, offset: int, function: object, first_argument: object) -> None:
        if threading.get_ident() not in spared and _uses_storage(function, first_argument):
            stack = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
            if place := place_in_subject(reversed(stack)):
                before(place)

    with monitoring.listening(on_call, sys.monitoring.events.CALL):
        yield


def _uses_storage(function: object, first_argument: Any) -> bool:
    if isinstance(function, MethodDescriptorType):
        module, owner = function.__objclass__.__module__, first_argument
    elif isinstance(function, BuiltinFunctionType):
        owner = function.__self__
        module = function.__module__ or type(owner).__module__
    else:
        return False
    if function.__name__ not in _STORAGE_CALLS.get(module, ()):
        return False
    with suppress(Exception):  # it is closed, or no connection of SQLite's
        return not getattr(owner, "connection", owner).in_transaction
    return True
