"""Finding one stored record and spoiling it, with no knowledge of the subject's format.

A record is what one write added: a value in a SQLite table, or some bytes in a file. Spoiling keeps
its length and its line ends, so that whatever frames it still leads on to the next record.
"""

from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
lazy import sqlite3

from conformance.injection.files import connected, files_under

# Zeros break JSON, and ones break UTF-8. Letters leave the envelope round an encrypted or encoded
# record sound, so that the damage reaches whatever decodes it.
FILLS = frozendict(zeros=b"\0", ones=b"\xff", letters=b"A")

_WIDTH = 8  # bytes that are overwritten
_COLUMNS = """
    SELECT tables.name, columns.name
    FROM pragma_table_list AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table' AND tables.name NOT LIKE 'sqlite%' AND NOT columns.pk
"""


@dataclass(frozen=True)
class Piece:
    """Some bytes of a file, or one value in a database."""

    file: Path
    data: bytes
    table: str | None = None
    column: str = ""


def pieces_under(path: Path) -> set[Piece]:
    """Each text and blob in the databases, and each other file whole."""
    databases, others = files_under(path)
    pieces: set[Piece] = set()
    for database in databases:
        with suppress(sqlite3.Error):
            pieces.update(_values_in(database))
    for file in others:
        with suppress(OSError):
            pieces.add(Piece(file, file.read_bytes()))
    return pieces


def record_added(before: Set[Piece], after: Set[Piece], label: bytes) -> Piece | None:
    """What a write of `label` added: a piece that shows the label, or else the longest."""
    old_files = {piece.file: piece.data for piece in before if not piece.table}
    added = []
    for piece in after - before:
        old = old_files.get(piece.file, b"")
        if piece.table:
            added.append(piece)
        elif label in piece.data:
            added.append(replace(piece, data=label))
        elif piece.data.startswith(old):  # in a file that was rewritten, no part is surely its own
            added.append(replace(piece, data=piece.data[len(old) :]))
    fitting = (piece for piece in added if len(piece.data) >= _WIDTH)
    return max(fitting, key=lambda p: (label in p.data, len(p.data), repr(p)), default=None)


def spoil(record: Piece, label: bytes, fill: str) -> bool:
    """Overwrite the label, or the middle if it is hidden. False if the record is out of reach."""
    data = record.data
    start = data.find(label) if label in data else (len(data) - _WIDTH) // 2
    part = b"\n".join(FILLS[fill] * len(line) for line in data[start:][:_WIDTH].split(b"\n"))
    spoiled = data[:start] + part + data[start + _WIDTH :]
    with suppress(OSError, sqlite3.Error):  # a constraint or a trigger may forbid it
        return _replace_value(record, spoiled) if record.table else _replace_bytes(record, spoiled)
    return False


def _values_in(database: Path) -> Iterator[Piece]:
    with connected(database) as connection:
        for table, column in connection.execute(_COLUMNS).fetchall():
            name = _quoted(column)
            query = f"SELECT CAST({name} AS BLOB) FROM {_quoted(table)}"
            for (data,) in connection.execute(f"{query} WHERE typeof({name}) IN ('text', 'blob')"):
                yield Piece(database, data, table, column)


def _replace_value(record: Piece, spoiled: bytes) -> bool:
    table, name = _quoted(record.table or ""), _quoted(record.column)
    same_type = f"iif(typeof({name}) = 'text', CAST(:new AS TEXT), :new)"
    update = f"UPDATE {table} SET {name} = {same_type} WHERE CAST({name} AS BLOB) = :old"
    with connected(record.file) as connection:
        connection.execute("BEGIN")
        is_one = connection.execute(update, {"new": spoiled, "old": record.data}).rowcount == 1
        connection.execute("COMMIT" if is_one else "ROLLBACK")
    return is_one


def _replace_bytes(record: Piece, spoiled: bytes) -> bool:
    content = record.file.read_bytes()
    record.file.write_bytes(content.replace(record.data, spoiled, 1))
    return record.data in content


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
