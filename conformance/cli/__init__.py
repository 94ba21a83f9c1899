"""The `seam-conformance` command. Each subcommand imports what it needs, so all start quickly."""

import atexit
import gc
import os
import signal
import sys
import threading
from typing import Any

import click

from conformance.cli import audit, check, gate
from conformance.core.rules import RULES
from conformance.core.subject import UsageError, require_choice
from conformance.report import catalogue
from conformance.report.text import printable


def _insist_on_stopping(unraisable: sys.UnraisableHookArgs) -> None:
    """Python drops an interrupt that lands in a finalizer or a fork hook, so send it again."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt | SystemExit):
        sign = signal.SIGINT if unraisable.exc_type is KeyboardInterrupt else signal.SIGTERM
        threading.Timer(0.05, os.kill, [os.getpid(), sign]).start()
    else:
        sys.__unraisablehook__(unraisable)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for ending in (signal.SIGTERM, signal.SIGHUP):  # they unwind, so nothing is left over
            if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
                signal.signal(ending, lambda number, _: sys.exit(128 + number))
        sys.unraisablehook = _insist_on_stopping
        atexit.register(gc.freeze)  # or the exit waits while a framework's objects are collected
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


main.add_command(check.check)
main.add_command(check.replay)
main.add_command(check.export)
main.add_command(gate.gate)
main.add_command(audit.audit)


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
