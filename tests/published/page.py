"""docs/findings.md, as a function of the results that findings.py has kept."""

import html
from collections import defaultdict

from tests.published.headlines import HEADLINES, headline_for

SEED = 1
_SCRIPTS = "../tests/published"


def render(names, results):
    faults, advice = (_grouped(results, tier) for tier in ("faults", "advice"))
    unmet = [each for each in HEADLINES if each.script and each not in {*faults, *advice}]
    sqlite = " and ".join(sorted({each["sqlite"] for each in results.values()}))
    sections = [
        "# What the kit finds in published packages",
        f"Each class was checked from a bare factory, on asyncio, with seed {SEED} and SQLite"
        f" {sqlite}. Open a\nline to see its steps. The headlines and their order are"
        " model-labelled; the steps are the kit's.",
        "## Faults, worst first",
        *(_entry("faults", *each) for each in faults.items()),
        "## Advice",
        "No promise supports these, and the framework's own use does not need them.",
        *(_entry("advice", *each) for each in advice.items()),
        "## Shown by a script alone",
        "The checks below did not meet these. A longer profile finds more than `quick` does.",
        "\n".join(f"- {each.text} {_script(each)}" for each in unmet),
        "## What was checked",
        _table(names, results),
        "To check one class again, and write this page:",
        '```sh\npython -m tests.published.findings "google-adk RedisSessionService"\n```',
        "With no name it checks them all. A class in a server needs the URL of a scratch one in\n"
        "`CONFORMANCE_TEST_POSTGRES`, `CONFORMANCE_TEST_REDIS` or `CONFORMANCE_TEST_MONGO`. MongoDB"
        " must be a\nreplica set, if only of one, or ADK uses no transactions.",
    ]
    return "\n\n".join(sections) + "\n"


def _grouped(results, tier):
    """Each distinct fault, to what each class showed of it. One with no headline yet is first."""
    groups = defaultdict(list)
    for name, result in sorted(results.items()):
        for finding in result[tier]:
            groups[headline_for(name, finding)].append((name, finding))
    places = {headline: place for place, headline in enumerate(HEADLINES)}
    return dict(sorted(groups.items(), key=lambda group: places.get(group[0], -1)))


def _entry(tier, headline, sightings):
    name, shortest = min(sightings, key=lambda each: len(each[1]["lines"]))
    rules = ", ".join(dict.fromkeys(f"`{finding['rule']}`" for _, finding in sightings))
    classes = ", ".join(dict.fromkeys(_class(name) for name, _ in sightings))
    why = f"{'Promise' if tier == 'faults' else 'Only advice'}: {shortest['why']}"
    steps = "\n".join(shortest["lines"])
    exported = [finding["script"] for _, finding in sightings if "script" in finding]
    return (
        f"<details><summary>{html.escape(headline.text, quote=False)}</summary>\n\n"
        f"Seen in {classes}, under {rules}. {why}. {_script(headline, *exported)}".rstrip()
        + f"\n\n```text\n# {name}\n{steps}\n```\n\n</details>"
    )


def _script(headline, *exported):
    files = [f"exported/{each}" for each in exported]
    files += [f"confirm/{headline.script}.py"] if headline.script else []
    return f"[As a script]({_SCRIPTS}/{files[0]})." if files else ""


def _class(name):
    _, cls, *where = name.split()
    return " ".join([f"`{cls}`", *where])


def _table(names, results):
    rows = [
        ("Package", "Class", "Profile", "Rules that hold", "Faults", "Inconclusive"),
        ["---"] * 6,
    ]
    for name in names:
        package, found = name.split()[0], results.get(name)
        if found:
            counts = found["holds"], len(found["faults"]), len(found["inconclusive"])
            rows.append((f"{package} {found['version']}", _class(name), found["profile"], *counts))
        else:
            rows.append((package, _class(name), "**Not checked**", "", "", ""))
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
