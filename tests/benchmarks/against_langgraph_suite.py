"""The kit and `langgraph-checkpoint-conformance` on the same faulty savers, and the time of each.

A saver counts as caught when it shows a fault that its unchanged base lacks. The default profile is
run only on what `quick` misses. The peer suite is async only, so it reaches `SqliteSaver` through
worker threads. Mutants take minutes, and are run only when named.

Most surviving mutants that have been read change nothing promised. They are in: transcripts, which
are beta; `list` given a checkpoint's id; branches for old or read-only databases, missing blobs and
unopened connections; the error for a sync call on the loop; a needless commit or copy of a config;
and versions that start elsewhere but still sort upwards. One matters: a saver whose very first
call, on a new database, is `put_writes`.
"""

import asyncio
import contextlib
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

import conformance
from conformance import Subject
from conformance.sandbox.guest import opened
from tests.benchmarks import mutants
from tests.commands import environment
from tests.correct.plain_savers import QueuedSaver
from tests.faulty import catalogue
from tests.published import langgraph_savers as published


class SetsUpBeforeDeleting(AsyncSqliteSaver):
    """Without this the published saver breaks the very rule that most mutants break."""

    async def adelete_thread(self, thread_id):
        await self.setup()
        await super().adelete_thread(thread_id)


def async_sqlite_saver(path):
    return SetsUpBeforeDeleting.from_conn_string(str(path / "db.sqlite"))


IN_MEMORY = Subject(published.in_memory_saver, durability="none")
SQLITE = Subject(published.sqlite_saver)
ASYNC_SQLITE = Subject(async_sqlite_saver)
COVERED = (
    r"\w+Saver\.(a?(get_tuple|list|put|put_writes|delete_thread)"
    r"|get_next_version|setup|cursor|_load_blobs|_ordered_writes)"
)
MUTATED = {  # a module, to the functions that the protocol covers and a saver that runs them
    "langgraph.checkpoint.memory": (COVERED, IN_MEMORY),
    "langgraph.checkpoint.sqlite": (COVERED.replace("a?", ""), SQLITE),
    "langgraph.checkpoint.sqlite.aio": (COVERED, ASYNC_SQLITE),
    "langgraph.checkpoint.sqlite.utils": (".*", SQLITE),
}
LIKELIEST = ["reads-match-writes"], []  # the last is every rule
VARIABLE = ("cancel-is-atomic", "handles-agree")  # one fault here shows in several ways
PEER_PATIENCE = 20
PEER_PROGRAM = """
import asyncio
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver

@checkpointer_test(name="saver")
async def saver():
    yield InMemorySaver()

assert asyncio.run(validate(saver)).passed_all()
"""
KIT_PROGRAM = """
from langgraph.checkpoint.memory import InMemorySaver

def saver(path):
    return InMemorySaver()
"""


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["time", "first", "realistic", "mutants"]))
@click.option("--count", default=40, help="Mutants to draw.")
@click.option("--seed", default=1, help="Chooses the mutants, and seeds the kit.")
@click.option("--jobs", type=int)
@click.option("--quick-only", is_flag=True, help="Leave out the default profile.")
def main(parts, count, seed, jobs, quick_only):
    kit = Kit(seed, jobs, ["quick"] if quick_only else ["quick", "default"])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if "time" in parts or not parts:
            compare_times()
        if "first" in parts or not parts:
            compare_times_to_a_first_fault(seed)
        if "realistic" in parts or not parts:
            summarise("realistic savers", dict(realistic(kit)))
        if "mutants" in parts:
            summarise(f"mutants (seed {seed})", dict(mutated(kit, count, seed)))


def compare_times():
    Path("peer.py").write_text(PEER_PROGRAM)
    Path("mine.py").write_text(KIT_PROGRAM)
    check = "-m conformance check mine.py:saver --durability none --profile quick"
    pairs = [(seconds("peer.py"), seconds(check)) for _ in range(9)]
    peer, quick = map(statistics.median, zip(*pairs, strict=True))
    print(f"InMemorySaver, whole process: peer {peer:.2f} s, quick {quick:.2f} s")
    print(f"  {quick / peer:.1f} times as long")


def compare_times_to_a_first_fault(seed):
    """`check -x` at the default profile on each faulty saver, with a run of the peer between."""
    Path("peer.py").write_text(PEER_PROGRAM)
    pairs = []
    for faulty in faulty_savers():
        options = f"--durability {faulty.subject.durability} --seed {seed} -x"
        pairs.append(
            (seconds("peer.py"), seconds(f"-m conformance check {faulty.target} {options}"))
        )
    peer, first = map(statistics.median, zip(*pairs, strict=True))
    print(f"{len(pairs)} savers, whole process: peer {peer:.2f} s, a first fault {first:.2f} s")
    print(f"  {first / peer:.1f} times as long; the slowest took {max(t for _, t in pairs):.1f} s")


def faulty_savers():
    return [each for each in catalogue() if each.target.startswith("tests.faulty.savers:")]


def seconds(arguments):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments.split()], env=environment(), capture_output=True, text=True
    )
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return time.perf_counter() - started


def realistic(kit):
    for faulty in faulty_savers():
        queued = issubclass(faulty.subject.factory, QueuedSaver)
        base = Subject(QueuedSaver) if queued else IN_MEMORY
        caught = kit.catches(faulty.subject, kit.baseline(base))
        yield str(faulty), caught | {"peer": peer_catches(faulty.subject.factory)}


def mutated(kit, count, seed):
    every = [m for module, (names, _) in MUTATED.items() for m in mutants.mutants_of(module, names)]
    print(f"drawing {count} of {len(every)} mutants")
    for mutant in mutants.sample(every, count, seed):
        subject = MUTATED[mutant.module][1]
        usual = kit.baseline(subject)
        with mutant.applied():
            caught = kit.catches(subject, usual) | {"peer": peer_catches(subject.factory)}
        print(caught, mutant, file=sys.stderr)
        yield str(mutant), caught


def summarise(title, outcomes):
    print(f"\n{len(outcomes)} {title}")
    for judge in next(iter(outcomes.values())):
        missed = [name for name, caught in outcomes.items() if not caught[judge]]
        print(f"{judge:8} catches {len(outcomes) - len(missed)}, misses {len(missed)}")
        for name in missed:
            others = [other for other, caught in outcomes[name].items() if caught]
            print(f"    {name}" + (f"  [caught by {', '.join(others)}]" if others else ""))


class Kit:
    def __init__(self, seed, jobs, profiles):
        self.profiles = profiles
        self.options = {"seed": seed, "jobs": jobs, "backends": ["asyncio"]}
        self.baselines = {}

    def baseline(self, subject):
        """What the kit says of the unchanged saver, which must not count as a catch."""
        if subject.factory not in self.baselines:
            assert not peer_catches(subject.factory)
            found = self.faults(subject, self.profiles[-1], [])
            print(f"the unchanged {subject.factory.__name__} breaks {sorted(found) or 'nothing'}")
            self.baselines[subject.factory] = found
        return self.baselines[subject.factory]

    def catches(self, subject, usual):
        """The new faults that each profile finds, stopping as soon as there is one."""
        found, caught = set(), {}
        for profile in self.profiles:
            for rules in LIKELIEST if profile == "quick" else [[]]:
                found = found or self.faults(subject, profile, rules) - usual
            caught[profile] = found
        return caught

    def faults(self, subject, profile, rules):
        # In a new folder, so that no saved failure is tried first.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                report = conformance.check(subject, profile=profile, rules=rules, **self.options)
            except conformance.UsageError:
                return {"it cannot be opened"}
        return {
            result.rule if result.rule in VARIABLE else f"{result.rule}: {shown.message[:60]}"
            for result in report.results
            for shown in result.counterexamples
        }


def peer_catches(factory):
    child = multiprocessing.get_context("fork").Process(target=run_peer, args=[factory])
    child.start()
    child.join(PEER_PATIENCE)
    child.kill()
    child.join()
    return child.exitcode != 0


def run_peer(factory):
    @checkpointer_test(name="saver")
    async def saver():
        async with opened(factory, Path(tempfile.mkdtemp(dir="."))) as made:
            yield ThroughThreads(made.conn) if isinstance(made, SqliteSaver) else made

    with contextlib.suppress(Exception):
        sys.exit(0 if asyncio.run(validate(saver)).passed_all() else 1)
    sys.exit(1)


class ThroughThreads(SqliteSaver):
    async def aget_tuple(self, *args):
        return await asyncio.to_thread(self.get_tuple, *args)

    async def alist(self, *args, **query):
        for each in await asyncio.to_thread(list, self.list(*args, **query)):
            yield each

    async def aput(self, *args):
        return await asyncio.to_thread(self.put, *args)

    async def aput_writes(self, *args, **keywords):
        await asyncio.to_thread(self.put_writes, *args, **keywords)

    async def adelete_thread(self, *args):
        await asyncio.to_thread(self.delete_thread, *args)


if __name__ == "__main__":
    main()
