"""`python -m reference_impls`: the demo and the Timeline."""

import os
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio
import click

from reference_impls import demo as demo_agent
from reference_impls.files import make_folder
from reference_impls.history import RunHistory

_Job = Callable[[], Coroutine[None, None, None]]

_PORT = click.IntRange(0, 65535)


@click.group()
def main() -> None:
    """Try the reference agent, and look back on runs."""


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--port", type=_PORT, help="Also serve the Timeline, with live previews.")
@click.option(
    "--pace",
    type=click.FloatRange(0, 10),
    help="Seconds that the model takes for each word.  [default: 0.2 with --port, or else 0]",
)
def demo(folder: Path, port: int | None, pace: float | None) -> None:
    """Run an offline agent in DIR, with a sub-agent, a failing tool, a crash and a resume."""
    if pace is None:
        pace = 0 if port is None else 0.2
    try:
        make_folder(folder, shared=False)
    except OSError as error:
        raise click.UsageError(f"cannot create {folder}: {error.strerror}") from None
    history = RunHistory(folder)
    play = partial(demo_agent.play, folder, history, pace, click.echo)
    if port is None:
        anyio.run(play)
        click.echo(f"To see it: python -m reference_impls timeline {folder}")
    else:
        _serve(history, port, meanwhile=play)


@main.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--port", type=_PORT, default=8642, show_default=True, help="0 takes a free one.")
def timeline(folder: Path, port: int) -> None:
    """Serve the runs in DIR to this machine, read-only.

    The address that it prints holds a secret. Set TIMELINE_TOKEN to keep it across restarts.
    """
    _serve(RunHistory(folder, read_only=True), port, meanwhile=anyio.sleep_forever)


def _serve(history: RunHistory, port: int, meanwhile: _Job) -> None:
    try:
        from reference_impls.timeline import access, serve
    except ModuleNotFoundError as error:
        raise click.UsageError(
            f"the Timeline needs {error.name}: pip install 'seam-conformance[timeline]'"
        ) from None
    try:
        # Not an option, since every user of the machine can see a command line.
        token = access.checked_token(os.environ.get("TIMELINE_TOKEN") or None)
    except ValueError as error:
        raise click.UsageError(f"TIMELINE_TOKEN will not do: {error}") from None
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise click.UsageError(f"cannot listen on port {port} ({reason}): try --port 0") from None

    async def both() -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(meanwhile)
            await serve(history, listener, token=token)
            tasks.cancel_scope.cancel()

    with listener, suppress(KeyboardInterrupt):
        anyio.run(both)


if __name__ == "__main__":
    main(prog_name="python -m reference_impls")
