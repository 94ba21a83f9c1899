"""The `seam-conformance` command. Each subcommand imports what it needs, so all start quickly."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from conformance.render import catalogue
from conformance.render.text import printable
from conformance.rules import RULES
from conformance.subject import UsageError, require_choice


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, so nothing is left over
        try:
            return super().invoke(ctx)
        except UsageError as error:
            click.echo(f"error: {printable(str(error).rstrip())}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="seam-conformance")
def main() -> None:
    """Find the faults that lose data in agent runtimes, stores, journals and event sinks.

    Exit status: 0 all is well, 1 a rule is violated, 2 bad usage, 3 inconclusive.
    """


@main.command()
@click.argument("target")
@click.option("--kind", help="What the subject is. Detected if not given.")
@click.option("--durability", metavar="none|process|power", help="What it survives. [process]")
@click.option("--profile", metavar="quick|default|deep", help="How hard to look. [default]")
@click.option("--seed", type=int, help="Repeats an earlier run. [random]")
@click.option("--backend", "backends", multiple=True, metavar="asyncio|trio", help="Repeatable.")
@click.option("--rule", "rules", multiple=True, help="Check only this rule. Repeatable.")
@click.option("--jobs", type=int, help="Worker processes. [one for each core]")
@click.option(
    "--json",
    "json_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the report here.",
)
def check(
    target: str, rules: tuple[str, ...], jobs: int | None, json_file: Path | None, **options: Any
) -> None:
    """Check TARGET: a factory or a Subject, as module:name or file.py:name."""
    from conformance import checking, targets
    from conformance.render import json_report, terminal

    given = {name: value for name, value in options.items() if value not in (None, ())}
    subject = targets.load_subject(target, **given)
    with terminal.progress(target) as progress:
        report = checking.run(checking.Job(subject, target, target, rules, jobs, progress=progress))
    terminal.print_report(report)
    if json_file:
        try:
            json_file.parent.mkdir(parents=True, exist_ok=True)
            json_file.write_text(json_report.render(report))
        except OSError as error:
            raise UsageError(f"cannot write {json_file}: {error.strerror}") from None
    sys.exit(report.exit_status)


@main.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--target", help="Play it against this subject, not the one that it names.")
def replay(file: Path, target: str | None) -> None:
    """Play a saved failure again, with the subject's own output left on."""
    from conformance import checking, targets
    from conformance.engine import replays
    from conformance.render import terminal

    saved = replays.load(file)
    target = target or saved.target
    if target is None:
        raise UsageError(
            f"{saved.subject} cannot be imported by name: pass --target module:factory, "
            f"or for a suite with fixtures run pytest --conformance-replay={file}"
        )
    report = checking.replay(
        checking.Job(targets.load_subject(target), target, target), saved, silent=False
    )
    terminal.print_report(report)
    sys.exit(report.exit_status)


@main.command()
def rules() -> None:
    """List the rules."""
    click.echo(catalogue.listing())


@main.command()
@click.argument("rule")
def explain(rule: str) -> None:
    """Say what RULE demands, and how it is usually mended."""
    require_choice("rule", rule, RULES)
    click.echo(f"{rule}\n\n{catalogue.explanation(RULES[rule])}")
