"""A seam's `parameters()` in a new interpreter, where `hash()` and import-time values differ."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import anyio

from conformance import targets
from conformance.engine.site import opened

_PREFIX = "parameters: "


def parameters(target: str, path: Path, backend: str, hash_seed: int, patience: float) -> Any:
    """`None` if the subject cannot be opened there, as when it needs this process's set-up."""
    environment = os.environ | {
        "PYTHONHASHSEED": str(hash_seed),
        "PYTHONPATH": os.pathsep.join(sys.path),
        targets.LOADING: "1",
    }
    command = [sys.executable, "-m", __name__, target, str(path), backend]
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=patience,
            text=True,
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        return None
    _, found, rest = done.stdout.rpartition(_PREFIX)
    return json.loads(rest.splitlines()[0]) if found else None


async def _print_parameters(target: str, path: str) -> None:
    async with opened(targets.load_subject(target).factory, Path(path)) as seam:
        print(_PREFIX + json.dumps(dict(seam.parameters())), flush=True)


if __name__ == "__main__":
    anyio.run(_print_parameters, sys.argv[1], sys.argv[2], backend=sys.argv[3])
