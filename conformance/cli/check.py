"""`check` and `replay`."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from conformance.cli.options import jobs_option, report_options
from conformance.core.subject import UsageError
from conformance.report.files import ReportFiles, write_report
from conformance.report.text import one_line
lazy from conformance.checking import check as checking
lazy from conformance.core import targets
lazy from conformance.export import script
lazy from conformance.gate import inspecting, reach
lazy from conformance.report import terminal
lazy from conformance.search import replays


@click.command()
@click.argument("target", required=False)
@click.option("--command", help="Check this agent program, in any language, in place of a TARGET.")
@click.option("--action", "actions", multiple=True, metavar="decide|follow_up", help="Repeatable.")
@click.option("--kind", help="What the subject is. Detected if not given.")
@click.option("--like", metavar="TARGET", help="A plain class that the subject should act like.")
@click.option("--thread-safe", is_flag=True, default=None, help="Threads may share a sync subject.")
@click.option("--durability", metavar="none|process|power", help="What it survives. [process]")
@click.option("--profile", metavar="quick|default|deep", help="How hard to look. [default]")
@click.option("--seed", type=int, help="Repeats an earlier run. [random]")
@click.option("--backend", "backends", multiple=True, metavar="asyncio|trio", help="Repeatable.")
@click.option("--rule", "rules", multiple=True, help="Check only this rule. Repeatable.")
@click.option("-x", "--exit-first", is_flag=True, help="Stop at the first violation.")
@jobs_option
@click.option("--coverage", is_flag=True, help="List the subject's lines that are never reached.")
@click.option("--source", multiple=True, help="A module or folder for --coverage. Repeatable.")
@report_options
def check(
    target: str | None,
    command: str | None,
    actions: tuple[str, ...],
    rules: tuple[str, ...],
    exit_first: bool,
    jobs: int | None,
    coverage: bool,
    source: tuple[str, ...],
    report_files: ReportFiles,
    **options: Any,
) -> None:
    """Check TARGET: a factory or a Subject, as module:name or file.py:name."""
    if (target is None) == (command is None) or (actions and command is None):
        raise UsageError("give a TARGET, or else --command with any --action that it takes")
    target = targets.command_target(command or "", actions) if target is None else target
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if "like" in given:
        given["like"] = targets.load(given["like"])
    subject = targets.load_subject(target, **given)
    meter = None
    if coverage or source:
        meter = reach.Meter(inspecting.runner_for(subject), source)
    with terminal.progress(target) as progress, meter.running() if meter else nullcontext():
        job = checking.Job(subject, target, target, rules, jobs, exit_first=exit_first)
        report = checking.run(replace(job, progress=progress, on_finding=terminal.announcer()))
    terminal.print_report(report)
    if meter:
        reached = meter.reach()
        click.echo("\n  ".join([f"\ncoverage {reached}", *reached.never_reached]))
    write_report(report, report_files)
    sys.exit(report.exit_status)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--target", help="Play it against this subject, not the one that it names.")
@click.option("--like", metavar="TARGET", help="The model, in place of the one that it names.")
@click.option("--pdb", is_flag=True, help="Stop in the debugger at the call that fails.")
def replay(file: Path, target: str | None, like: str | None, pdb: bool) -> None:
    """Play a saved failure again, with the subject's own output left on.

    This imports and runs the code that the file names.
    """
    saved, target = _load(file, target, like)
    job = checking.Job(targets.load_subject(target), target, target)
    report = checking.replay(job, saved, silent=False, debug=pdb)
    terminal.print_report(report)
    sys.exit(report.exit_status)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--target", help="Write it for this subject, not the one that it names.")
@click.option("--like", metavar="TARGET", help="The model, in place of the one that it names.")
def export(file: Path, target: str | None, like: str | None) -> None:
    """Print a saved failure as a script that needs no kit, and exits 1 while the fault is there.

    This imports and runs the code that the file names.
    """
    click.echo(script.export(*_load(file, target, like)), nl=False)


def _load(file: Path, target: str | None, like: str | None) -> tuple[replays.Replay, str]:
    saved = replays.load(file)
    if like or (target and saved.like and not targets.is_in_the_project(saved.like)):
        saved = replace(saved, like=like)  # with --target, a file cannot make a stranger's code run
    if not (target := target or saved.target):
        raise UsageError(
            f"{saved.subject} cannot be imported by name: pass --target module:factory, "
            f"or for a suite with fixtures run pytest --conformance-replay={file}"
        )
    click.echo(f"importing and running {one_line(target)}", err=True)
    if saved.like:
        click.echo(f"with the model {one_line(saved.like)}", err=True)
    return saved, target
