"""Running the product as a user does."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def environment(**more):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return inherited | {"PATH": path, "PYTHONPATH": str(ROOT), **more}


def shell(command, **more):
    return subprocess.run(
        command, shell=True, env=environment(**more), capture_output=True, text=True, timeout=300
    )


def kit(arguments, **more):
    return shell(f"seam-conformance {arguments}", **more)
