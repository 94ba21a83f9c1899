"""Check the published implementations, and write what is found to docs/findings.md."""

import contextlib
import hashlib
import importlib
import json
import pkgutil
import re
import tempfile
from importlib.metadata import version

import click

import conformance
from conformance import Verdict
from tests import published
from tests.commands import ROOT
from tests.published.namespaces import unset_variable

PAGE = ROOT / "docs/findings.md"
CACHE = ROOT / ".conformance/findings"
SEED = 1
COLUMNS = ("Package", "Version", "Class", "Rule", "What happens", "Promise")
INTRODUCTION = f"""\
# What the kit finds in published packages

`python -m tests.published.findings` writes this page. It checks each class from a bare factory, at
the default profile with seed {SEED}. A class that needs a server keeps its rows unless
`CONFORMANCE_TEST_POSTGRES`, `CONFORMANCE_TEST_REDIS` or `CONFORMANCE_TEST_MONGO` holds the URL of a
scratch one. MongoDB must be a replica set, if only of one, or ADK uses no transactions.

A promise is *documented* if the framework states it, and *implied* if only its own use of the class
depends on it. The scripts in [tests/published/confirm](../tests/published/confirm) show these
findings without the kit.
"""


@click.command(help=__doc__)
@click.argument("only", default="")
@click.option("--jobs", type=click.IntRange(1), help="Worker processes. By default one per core.")
@click.option("--again", is_flag=True, help="Check even what has not changed since its last check.")
def main(only, jobs, again):
    subjects = every_subject()
    chosen = [name for name in subjects if only.lower() in name.lower()]
    if not chosen:
        raise click.UsageError(f"no subject's name holds {only!r}: {', '.join(subjects)}")
    CACHE.mkdir(parents=True, exist_ok=True)
    sources = digest_of_sources()
    for name in chosen:
        if variable := unset_variable(subjects[name]):
            click.echo(f"not checking {name}: set {variable}", err=True)
            continue
        stamp = f"{version(name.split()[0])} {sources}"
        if again or cached(name).get("stamp") != stamp:
            click.echo(f"checking {name}", err=True)
            # In a new folder, so that no saved failure is tried first.
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                report = conformance.check(subjects[name], seed=SEED, jobs=jobs)
            click.echo(f"{report.seconds:.0f} s for {name}", err=True)
            cache_file(name).write_text(json.dumps({"stamp": stamp, "rows": rows(name, report)}))
        click.echo(table(cached(name)["rows"]))
    page = PAGE.read_text() if PAGE.exists() else ""
    known = [table(cached(name).get("rows", [])) or kept(name, page) for name in subjects]
    PAGE.write_text("\n".join([INTRODUCTION, table([COLUMNS, ["---"] * len(COLUMNS)]), *known, ""]))


def every_subject():
    subjects = {}
    for module in pkgutil.iter_modules(published.__path__):
        if not module.name.startswith("test_"):
            loaded = importlib.import_module(f"{published.__name__}.{module.name}")
            subjects |= getattr(loaded, "SUBJECTS", {})
    return dict(sorted(subjects.items()))


def digest_of_sources():
    files = sorted([*ROOT.glob("conformance/**/*.py"), *ROOT.glob("tests/published/*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def cache_file(name):
    return CACHE / f"{name}.json"


def cached(name):
    return json.loads(cache_file(name).read_text()) if cache_file(name).exists() else {}


def rows(name, report):
    """The shortest counterexample of each outcome, whichever back ends and rules it shows under."""
    found, doubts = {}, {}
    for result in report.results:
        if result.verdict == Verdict.INCONCLUSIVE:
            doubts[result.rule] = [result.rule, f"Inconclusive: {code(result.message)}", ""]
        if result.rule not in {rule for rules, _ in found.values() for rule in rules}:
            for shown in result.counterexamples:
                found.setdefault(shown.got or shown.message, ([], shown))[0].append(result.rule)
    cells = [
        [", ".join(dict.fromkeys(rules)), what_happens(shown), shown.promise or ""]
        for rules, shown in found.values()
    ]
    held = len({result.rule for result in report.results if result.verdict == Verdict.HOLDS})
    clean = ["", f"Nothing found: {held} rules hold", ""]
    return [[*identity(name), *row] for row in [*cells, *doubts.values()] or [clean]]


def kept(name, page):
    """The rows that the page has for a class which was never checked in this clone."""
    start = table([identity(name)])
    lines = [line for line in page.splitlines() if line.startswith(start)]
    return "\n".join(lines) or table([[*identity(name), "", "Not checked", ""]])


def identity(name):
    package, cls, *where = name.split()
    return package, version(package), " ".join([code(cls), *where])


def what_happens(shown):
    outcome = f"Got {code(shown.got)}, wanted {code(shown.wanted or '')}" if shown.got else None
    return "<br>".join([*map(code, shown.steps), outcome or f"Then {code(shown.message)}"])


def code(text):
    text = re.sub(rf"{re.escape(tempfile.gettempdir())}/\S+", "PATH", " ".join(text.split()))
    return f"`{text[:160].replace('`', chr(39))}{'...' * (len(text) > 160)}`"


def table(lines):
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


if __name__ == "__main__":
    main()
