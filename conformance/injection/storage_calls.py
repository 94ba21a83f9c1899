"""Acting just before a worker thread of the subject's uses a database, a file or a socket.

Those are the only moments at which another handle can come between two parts of a sync call.
"""

import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, MethodDescriptorType

from conformance.core.tracebacks import place_in_subject

_TOOL = 3  # like that of `lines`, an id in `sys.monitoring` that is nobody's by custom
_CALL = sys.monitoring.events.CALL
_STORAGE_CALLS = {
    "sqlite3": {"execute", "executemany", "executescript", "commit", "__exit__"},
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
        if threading.get_ident() not in spared and _uses_storage(function):
            stack = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
            if place := place_in_subject(reversed(stack)):
                before(place)

    sys.monitoring.use_tool_id(_TOOL, "seam-conformance")
    sys.monitoring.register_callback(_TOOL, _CALL, on_call)
    sys.monitoring.set_events(_TOOL, _CALL)
    try:
        yield
    finally:
        sys.monitoring.free_tool_id(_TOOL)


def _uses_storage(function: object) -> bool:
    if isinstance(function, MethodDescriptorType):
        module = function.__objclass__.__module__
    elif isinstance(function, BuiltinFunctionType):
        module = function.__module__ or type(function.__self__).__module__
    else:
        return False
    return function.__name__ in _STORAGE_CALLS.get(module, ())
