"""From a replay file to the text of a script."""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from conformance.checking import check, planning
from conformance.core import servers, targets
from conformance.core.subject import Subject, UsageError
from conformance.export import helpers
from conformance.export.recording import Recording
from conformance.export.sources import Unwritable
from conformance.export.statements import Statements
from conformance.search.findings import play_again, under
from conformance.search.replays import Replay
from conformance.stores.checker import StoreChecker
from conformance.stores.client import StoreClient

_PATIENCE = 12  # seconds, after which a script takes its subject to have hung
_ATTEMPTS = 12  # of steps that may go either way
_MODULES = "asyncio contextlib faulthandler inspect itertools os resource signal sys tempfile time"
_IMPORTS = {
    **{
        name: f"import {name}"
        for name in f"{_MODULES} collections traceback types uuid anyio".split()
    },
    "suppress": "from contextlib import suppress",
    "AsyncExitStack": "from contextlib import AsyncExitStack",
    "Path": "from pathlib import Path",
}


def export(saved: Replay, target: str) -> str:
    """The script exits 1 while the fault is there. `UsageError` says why there can be none."""
    try:
        script = _assemble(saved, target, *_play(saved, target))
        if not any(_fails(script) for _ in range(3)):
            raise Unwritable("the script that was written does not meet the fault")
    except Unwritable as reason:
        instead = "Attach the replay file instead: `seam-conformance replay` plays it"
        raise UsageError(f"this failure cannot be exported, as {reason}. {instead}") from None
    return script


def _play(saved: Replay, target: str) -> tuple[Statements, str]:
    if saved.player != StoreClient.name:
        raise Unwritable("only failures of a store's own calls can be")
    job = check.Job(replace(targets.load_subject(target), backends=["asyncio"]), target, target)
    if job.subject.server or servers.needs_server(job.subject.factory):
        raise Unwritable("a script has no relay to give the factory as its `server`")
    with check.prepared(check.job_for_replay(job, replace(saved, backend="asyncio"))) as (setup, _):
        if problem := planning.why_unplayable(setup, saved) or setup.cannot_fork:
            raise Unwritable(problem)
        for _attempt in range(5):
            recording = Recording()
            subject = replace(setup.subject, factory=recording.round(setup.subject.factory))
            recorded = replace(setup, subject=subject)
            sandbox = recorded.sandbox("asyncio", real_time=True)
            (client,) = play_again(
                recorded, sandbox, StoreClient, saved.steps, under(saved.rule), 1
            )
            if isinstance(client, StoreClient) and (why := setup.spec.why_no_script(client.state)):
                raise Unwritable(why)
            if client.violation:
                statements = Statements(StoreChecker(setup.spec, setup.kind), recording.calls())
                statements.write(client.history, client.violation)
                return statements, client.violation.message
    raise Unwritable("its steps do not fail on asyncio now")


def _assemble(saved: Replay, target: str, statements: Statements, message: str) -> str:
    *killed, last = statements.parts
    parts = {f"before_kill_{number}": part for number, part in enumerate(killed, 1)}
    functions = [_function(name, part) for name, part in {**parts, "steps": last}.items()]
    main = _main(parts, by_chance=statements.depends_on_timing)
    own = "\n\n\n".join(functions)
    body = "\n\n\n".join([own, *_helpers_for(own + "\n".join(main)), "\n".join(main)])
    loading = _loading(target)
    used = {
        node.id
        for node in ast.walk(ast.parse(f"sys\n{loading}{body}"))
        if isinstance(node, ast.Name)
    }
    imports = sorted((line for name, line in _IMPORTS.items() if name in used), key=_import_order)
    theirs = sorted(line for line in statements.imports if line.split()[-1] in used)
    usage = "Run it from the project's root. It exits 1 while the fault is there."
    heading = textwrap.fill(f"{saved.rule}: {message}.", 96) + f"\n{usage}"
    comment = textwrap.indent(re.sub(r"[^ -~\n]", "?", heading), "# ")
    setting_up = ['sys.path.insert(0, "")', *theirs, loading]
    return "\n".join([comment, "", *imports, "", *setting_up, "", body, ""])


def _main(killed: Mapping[str, list[str]], *, by_chance: bool) -> list[str]:
    body = _in_processes(killed) if killed else ["asyncio.run(steps(path))"]
    lines = [
        "with tempfile.TemporaryDirectory() as folder:",
        *_indented('(path := Path(folder, f"c{uuid.uuid4().hex}")).mkdir()', *body),
    ]
    if any(map(_is_armed, killed.values())):
        why = "each in turn, since an edit may only move the fault"
        ending = ["if not reached:", "    break"]
        lines = [f"for line in itertools.count(1):  # {why}", *_indented(*lines, *ending)]
    if not killed:
        lines.insert(
            0, f"faulthandler.dump_traceback_later({_PATIENCE}, exit=True)  # a hang fails"
        )
    if by_chance:
        why = "a thread or a server may get ahead, and hide the fault"
        lines = [f"for attempt in range({_ATTEMPTS}):  # {why}", *_indented(*lines)]
    if killed:
        return lines
    return [
        "try:",
        *_indented(*lines),
        "except BaseException:",
        "    traceback.print_exc()",
        "    os._exit(1)",
        "os._exit(0)  # without waiting for any thread that the subject has left",
    ]


def _in_processes(killed: Mapping[str, list[str]]) -> list[str]:
    return [
        f"{'reached = ' * _is_armed(part)}in_a_process({name}(path))"
        for name, part in {**killed, "steps": []}.items()
    ]


def _indented(*lines: str) -> list[str]:
    return [f"    {each}" for each in lines]


def _is_armed(part: list[str]) -> bool:
    return any(each.startswith("kill_at(") for each in part)


def _function(name: str, statements: list[str]) -> str:
    stacks = [f"{h}_stack" for h in ("main", "second") if f"{h}_stack" in "".join(statements)]
    opening = [f"{stack} = AsyncExitStack()" for stack in stacks]
    return f"async def {name}(path):\n" + textwrap.indent(
        "\n".join([*opening, *statements] or ["pass"]), "    "
    )


def _loading(target: str) -> str:
    """The statement that gets the factory."""
    source, _, name = target.rpartition(":")
    first, dot, rest = name.partition(".")
    loaded = targets.load(target)
    inner = ".conformance_subject" * hasattr(loaded, "conformance_subject")
    inner += ".factory" * bool(inner or isinstance(loaded, Subject))
    if source.endswith(".py"):
        folder, source = str(Path(source).parent), Path(source).stem
        finding = f"sys.path.insert(0, {folder!r})\n" * (folder != ".")
    else:
        finding = ""
    if not all(part.isidentifier() for part in f"{source}.{name}".split(".")):
        raise Unwritable(f"{source} is not a name that a script can import")
    return (
        f"{finding}from {source} import {first} as subject\n\nfactory = subject{dot}{rest}{inner}\n"
    )


def _helpers_for(code: str) -> list[str]:
    """Their source, less the annotations, and that of any helper which they use in turn."""
    every = {name: each for name, each in vars(helpers).items() if inspect.isfunction(each)}
    sources: dict[str, str] = {}
    while wanted := [n for n in every if n not in sources and re.search(rf"(?<![\w.]){n}\(", code)]:
        for name in wanted:
            annotations = r" -> \w+(?=:\n)|(?<=\w): (?:Any|int|str)\b"
            sources[name] = re.sub(annotations, "", inspect.getsource(every[name]).rstrip())
            code += sources[name]
    return list(sources.values())


def _import_order(line: str) -> tuple[bool, str]:
    return line.startswith("from"), line


def _fails(script: str) -> bool:
    """Whether it fails in its steps, and not in getting ready."""
    done = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    in_its_steps = re.search(r", in steps\n|^Timeout \(", done.stderr, re.MULTILINE)
    return done.returncode == 1 and bool(in_its_steps) and "NameError" not in done.stderr
