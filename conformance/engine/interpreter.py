"""A stage in a new interpreter, where `hash()` and values made at import differ from a fork's."""

import os
import sys
from multiprocessing.connection import Connection

from conformance import targets
from conformance.engine.site import Site


def spawn(target: str, hash_seed: int, backend: str, pipe: Connection, pokes: Connection) -> int:
    environment = os.environ | {
        "PYTHONHASHSEED": str(hash_seed),
        "PYTHONPATH": os.pathsep.join(sys.path),
        targets.LOADING: "1",
    }
    descriptors = [pipe.fileno(), pokes.fileno()]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)]
    program = f"import {__name__} as stage; stage.main({target!a}, {backend!r}, *{descriptors})"
    command = [sys.executable, "-c", program]
    return os.posix_spawn(sys.executable, command, environment, file_actions=silence, setpgroup=0)


def main(target: str, backend: str, pipe: int, pokes: int) -> None:
    site = Site(targets.load_subject(target), backend, Connection(pipe), set())
    site.take_over_process(Connection(pokes))
