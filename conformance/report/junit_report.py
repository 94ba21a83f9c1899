"""Reports as JUnit XML: a test suite for each subject, and a case for each rule and back end."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from conformance.core.results import Report, Result, Verdict
from conformance.report.text import describe, printable

_OUTCOMES = {
    Verdict.SKIPPED: "skipped",
    Verdict.KNOWN: "skipped",
    Verdict.VIOLATED: "failure",
    Verdict.INCONCLUSIVE: "error",
}
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(reports: Sequence[Report], problems: Sequence[str] = ()) -> str:
    root = Element("testsuites", name="seam-conformance")
    for report in reports:
        _add_report(root, report)
    if problems:
        suite = _add(root, "testsuite", name="problems")
        for problem in problems:
            headline = problem.partition("\n")[0]
            case = _add(suite, "testcase", classname="problems", name=headline)
            _add(case, "failure", problem, type="problem", message=headline)
    for group in (root, *root):
        for total, tag in _TOTALS.items():
            group.set(total, str(len(group.findall(f".//{tag}"))))
    del root.attrib["skipped"]  # the schema has it only for a suite
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_report(root: Element, report: Report) -> None:
    suite = _add(root, "testsuite", name=report.subject, time=f"{report.seconds:.3f}")
    settings = _add(suite, "properties")
    for name in ("kind", "durability", "profile", "seed"):
        _add(settings, "property", name=name, value=str(getattr(report, name)))
    for result in report.results:
        name = f"{result.rule}[{result.backend}]"
        _add_outcome(_add(suite, "testcase", classname=report.subject, name=name), result)
    if report.warnings:
        _add(suite, "system-err", "\n".join(report.warnings))


def _add_outcome(case: Element, result: Result) -> None:
    if tag := _OUTCOMES.get(result.verdict):
        details = "" if result.verdict == Verdict.SKIPPED else describe(result)
        _add(case, tag, details, type=result.verdict.value, message=result.message)
    if result.exercised:
        _add(case, "system-out", f"exercised: {result.exercised}")


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    """XML cannot hold control characters even as references, so they are spelled out."""
    element = SubElement(parent, tag, {name: printable(v) for name, v in attributes.items()})
    element.text = printable(text)
    return element
