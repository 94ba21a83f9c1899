"""The command that writes docs/findings.md."""

from click.testing import CliRunner

from tests.published import findings, namespaces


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
