"""The command that writes docs/findings.md, and the scripts that confirm what it says."""

import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.commands import shell
from tests.published import findings, namespaces
from tests.servers import needs

SCRIPTS = [
    pytest.param(
        script,
        id=script.stem,
        marks=[needs(server) for server in ("postgres", "redis", "mongo") if server in script.stem],
    )
    for script in sorted(Path(__file__).parent.glob("confirm/*_*.py"))
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_finding_is_confirmed_without_the_kit(script):
    done = shell(f"{sys.executable} {script}")

    assert done.returncode == 0 and done.stdout, done.stderr


def test_rows_are_kept_when_their_server_is_not_named(tmp_path, monkeypatch):
    saver = findings.identity("langgraph-checkpoint-postgres PostgresSaver")
    other = findings.identity("openai-agents SQLiteSession")
    rows = [findings.table([[*each, "a-rule", "an old finding", ""]]) for each in (saver, other)]
    page = tmp_path / "findings.md"
    page.write_text("\n".join(rows))
    monkeypatch.setattr(findings, "PAGE", page)
    monkeypatch.setattr(findings, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(namespaces, "POSTGRES", "")

    done = CliRunner().invoke(findings.main, ["PostgresSaver"])

    assert done.exit_code == 0 and "set CONFORMANCE_TEST_POSTGRES" in done.stderr
    assert [line for line in page.read_text().splitlines() if "an old finding" in line] == rows
    assert "`SQLAlchemySession` on PostgreSQL |  | Not checked" in page.read_text()
