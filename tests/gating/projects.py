"""A small project that uses the gate, to be changed as its maintainer might change it."""

import shutil
from pathlib import Path

from tests.commands import kit

STORE = """\
import json

from conformance.seams import SeqConflict, decode, encode


class Store:
    def __init__(self, path):
        self.path = path

    def parameters(self):
        return {"format": "lines", "path": str(self.path / "runs"), "table": self.path.name}

    async def append(self, run_id, seq, record):
        if seq != len(self.lines(run_id)) + 1:
            raise SeqConflict(run_id)
        line = json.dumps({"body": encode(record).decode()})
        with self.file(run_id).open("a") as file:
            file.write(line + "\\n")

    async def read(self, run_id):
        return [decode(json.loads(line)["body"]) for line in self.lines(run_id)]

    def lines(self, run_id):
        file = self.file(run_id)
        return file.read_text().splitlines() if file.exists() else []

    def file(self, run_id):
        return self.path / f"{run_id.encode().hex()}.log"

    def compact(self):
        first = "never called"
        return first
"""
SETTINGS = """\
[tool.conformance.subjects.runs]
target = "store.py:Store"
profile = "quick"
backends = ["asyncio"]
rules = ["no-aliasing"]
"""
SHARES_ANSWERS = """
class Store(Store):
    async def read(self, run_id):
        records = await super().read(run_id)
        return vars(self).setdefault(f"{run_id} {len(records)}", records)
"""
KEEPS_ARGUMENTS = """
import copy

class Store(Store):
    async def append(self, run_id, seq, record):
        await super().append(run_id, seq, record)
        vars(self)[f"{run_id} {seq}"] = record

    async def read(self, run_id):
        stored = enumerate(await super().read(run_id), 1)
        return copy.deepcopy([vars(self).get(f"{run_id} {seq}", each) for seq, each in stored])
"""

LOCK = Path("conformance.lock")


def create(settings=SETTINGS):
    Path("store.py").write_text(STORE)
    Path("pyproject.toml").write_text(settings)


def gate(arguments="", *, status, **environment):
    # An edit in the same second that keeps a file's size would be hidden by its bytecode.
    shutil.rmtree("__pycache__", ignore_errors=True)
    done = kit(f"gate {arguments}", **environment)
    output = done.stdout + done.stderr
    assert done.returncode == status, output
    assert "Traceback" not in output
    return output


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def append(file, text):
    with open(file, "a") as opened:
        opened.write(text + "\n")
