"""`check --coverage`."""

import json
from pathlib import Path

from tests.commands import kit, shell
from tests.gating.projects import create, edit

CHECK = "check store.py:Store --profile quick --backend asyncio --rule no-aliasing --seed 0"


def test_lines_never_reached_are_listed():
    create()
    done = kit(f"{CHECK} --coverage")
    assert done.returncode == 0, done.stdout + done.stderr
    wanted = "coverage 84.6% (11 of 13 statements)\n  never reached: store.py: 31-32"
    assert wanted in done.stdout


def test_a_line_counts_even_if_its_process_dies_there():
    create()
    edit("store.py", "raise SeqConflict(run_id)", "os._exit(1)")
    edit("store.py", "import json", "import json, os")
    done = kit(f"{CHECK.replace('no-aliasing', 'no-hang')} --coverage")
    assert done.returncode == 1
    assert "never reached: store.py: 31-32\n" in done.stdout


def test_source_names_what_is_measured():
    create()
    Path("extras").mkdir()
    Path("extras/unused.py").write_text("def unused():\n    return 1\n")
    done = kit(f"{CHECK} --source store --source extras")
    assert "(11 of 14 statements)\n  never reached: extras/unused.py: 2\n" in done.stdout
    done = kit(f"{CHECK} --source absent")
    assert done.returncode == 2 and "absent" in done.stderr


def test_an_outer_measurement_loses_nothing():
    create()
    Path("outer.py").write_text(
        "import threading\n"
        "from conformance.cli import main\n"
        "def afterwards():\n"
        "    return 1\n"
        "try:\n"
        f"    main('{CHECK} --coverage'.split())\n"
        "except SystemExit:\n"
        "    thread = threading.Thread(target=afterwards)\n"
        "    thread.start(), thread.join()\n"
    )
    done = shell("coverage run --include=outer.py outer.py && coverage json")
    assert "(11 of 13 statements)" in done.stdout, done.stderr
    assert json.loads(Path("coverage.json").read_text())["totals"]["missing_lines"] == 0
