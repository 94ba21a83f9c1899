"""Check the published classes whose names hold ONLY, and write docs/findings.md.

Each result is kept in findings.json, so a class that is not checked now keeps its last one.
Whatever `export` can make a script of goes into exported/.
"""

import contextlib
import importlib
import json
import pkgutil
import re
import sqlite3
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import click

import conformance
from conformance import UsageError, Verdict
from conformance.core.profiles import PROFILES
from conformance.export.script import export
from conformance.search import replays
from tests import published
from tests.commands import ROOT
from tests.published import page
from tests.published.namespaces import unset_variable

PAGE = ROOT / "docs/findings.md"
RESULTS = Path(__file__).with_suffix(".json")
EXPORTED = Path(__file__).with_name("exported")


@click.command(help=__doc__)
@click.argument("only", default="")
@click.option("--jobs", type=click.IntRange(1), help="Worker processes.")
@click.option("--profile", type=click.Choice(list(PROFILES)), default="default")
@click.option("--page-only", is_flag=True, help="Check nothing, and write the page again.")
def main(only, jobs, profile, page_only):
    subjects = every_subject()
    chosen = [name for name in subjects if only.lower() in name.lower()]
    if not chosen:
        raise click.UsageError(f"no subject's name holds {only!r}: {', '.join(subjects)}")
    for name in [] if page_only else [only] if only in subjects else chosen:
        if variable := unset_variable(subjects[name]):
            click.echo(f"not checking {name}: set {variable}", err=True)
            continue
        # In a new folder, so that no saved failure is tried first.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            options = {"seed": page.SEED, "backends": ["asyncio"], "profile": profile}
            report = conformance.check(subjects[name], jobs=jobs, **options)
            click.echo(f"{report.seconds:.0f} s for {name}", err=True)
            result = summary(name, report)
            export_scripts(name, subjects[name], result)
        results = json.loads(RESULTS.read_text()) | {name: result}
        RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
    PAGE.write_text(page.render(list(subjects), json.loads(RESULTS.read_text())))


def every_subject():
    subjects = {}
    for module in pkgutil.iter_modules(published.__path__):
        if not module.name.startswith("test_"):
            loaded = importlib.import_module(f"{published.__name__}.{module.name}")
            subjects |= getattr(loaded, "SUBJECTS", {})
    return dict(sorted(subjects.items()))


def summary(name, report):
    """A fault that breaks two rules is given once."""
    faults = {}
    for result in report.results:
        for shown in result.counterexamples:
            faults.setdefault(shown.steps, finding(result.rule, shown))
    return {
        "version": version(name.split()[0]),
        "sqlite": sqlite3.sqlite_version,
        "profile": report.profile,
        "holds": sum(result.verdict == Verdict.HOLDS for result in report.results),
        "inconclusive": [r.rule for r in report.results if r.verdict == Verdict.INCONCLUSIVE],
        "faults": list(faults.values()),
        "advice": [finding(each.rule, each.counterexample, each.reason) for each in report.advice],
    }


def finding(rule, shown, reason=None):
    lines = [f"Here {shown.message}:", *(f"{n:>3}. {s}" for n, s in enumerate(shown.steps, 1))]
    if shown.got:
        lines += [f"got:    {shown.got}", f"wanted: {shown.wanted}"]
    lines = [re.sub(r"/\S*/conformance-\S+", "PATH", line.partition("\n")[0]) for line in lines]
    about = {"rule": rule, "message": shown.message, "why": reason or shown.promise}
    return about | {"lines": lines, "replay": shown.replay}


def export_scripts(name, subject, result):
    """A script would leave its data behind in a server, so those are written by hand."""
    stem = re.sub(r"\W+", "_", name.partition(" ")[2])
    for stale in EXPORTED.glob(f"{stem}_[0-9].py"):
        stale.unlink()
    for number, each in enumerate([*result["faults"], *result["advice"]], 1):
        saved, file = replays.load(Path(each.pop("replay"))), EXPORTED / f"{stem}_{number}.py"
        if not subject.cleanup:
            with contextlib.suppress(UsageError), contextlib.chdir(ROOT):
                file.write_text(export(saved, saved.target))
                for tidying in (["check", "--fix-only"], ["format"]):
                    subprocess.run([sys.executable, "-m", "ruff", *tidying, "-q", file], check=True)
                each["script"] = file.name


if __name__ == "__main__":
    main()
