"""A store in PostgreSQL. It needs the extra `postgres`.

psycopg's async connection works only on asyncio, so the blocking one runs in a worker thread.
"""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import anyio
import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import SQL, Identifier

from conformance.seams import Record, encode
from reference_impls.shielding import in_thread, uninterrupted
from reference_impls.stores.rows import LARGEST_SEQ, conflict, records_from

Connection = psycopg.Connection[Any]

# A cancel waits for the call in flight, so no call may wait for ever. The URL overrides these.
_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
_SESSION = SQL("""
    SET search_path = {schema};
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('statement_timeout', '30s', false)
        WHERE current_setting('statement_timeout') = '0';
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'
""")
_TABLE = """
    CREATE TABLE IF NOT EXISTS run_records (
        run_id text COLLATE "C", seq bigint, record bytea NOT NULL, write_id uuid NOT NULL,
        PRIMARY KEY (run_id, seq)
    )
"""
_APPEND = """
    INSERT INTO run_records SELECT %(run_id)s, %(seq)s, %(record)s, %(write_id)s
    WHERE %(seq)s = 1 + coalesce((SELECT max(seq) FROM run_records WHERE run_id = %(run_id)s), 0)
    ON CONFLICT DO NOTHING
"""
_LANDED = """
    SELECT FROM run_records WHERE run_id = %(run_id)s AND seq = %(seq)s AND write_id = %(write_id)s
"""
_READ = "SELECT seq, record FROM run_records WHERE run_id = %s ORDER BY seq"


class PostgresStore:
    """Keeps the table `run_records` in `schema`, and creates both at first use if need be.

    It holds one connection, for one event loop. If that drops, the call is made again on a new one.
    """

    def __init__(self, url: str, *, schema: str = "public") -> None:
        if not 0 < len(schema.encode()) < 64 or "\0" in schema:  # the server would cut it short
            raise ValueError(f"schema must be 1 to 63 bytes with no NUL, not {schema!r}")
        try:
            self._conninfo = make_conninfo("", **{**_TIMEOUTS, **conninfo_to_dict(url)})
        except psycopg.ProgrammingError:  # its message can quote the password
            raise ValueError(
                "url is not like postgresql://user:password@host/database: "
                "percent-encode any special characters"
            ) from None
        self._schema = schema
        self._turn = anyio.Lock(fast_acquire=True)  # callers queue here, holding no thread
        self._connection: Connection | None = None

    def parameters(self) -> Mapping[str, str]:
        return {"kind": "postgres"}

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        # On a second try, `write_id` tells this call's own row from a rival's equal one.
        row = {"run_id": run_id, "seq": seq, "record": encode(record), "write_id": uuid.uuid4()}

        def insert(db: Connection) -> bool:
            return bool(db.execute(_APPEND, row).rowcount or db.execute(_LANDED, row).rowcount)

        if not (0 < seq <= LARGEST_SEQ and await self._run(insert)):
            raise conflict(run_id, seq)

    async def read(self, run_id: str) -> Sequence[Record]:
        def read(db: Connection) -> list[Record]:
            rows = db.execute(_READ, [run_id], binary=True).fetchall()
            return records_from(rows, f"{self._schema}.run_records, run {run_id!r}")

        return await self._run(read)

    async def aclose(self) -> None:
        await uninterrupted(self._close)

    async def _close(self) -> None:
        async with self._turn:
            if self._connection is not None:
                await in_thread(self._connection.close)

    async def _run[T](self, work: Callable[[Connection], T]) -> T:
        async with self._turn:
            return await in_thread(self._with_one_retry, work)

    def _with_one_retry[T](self, work: Callable[[Connection], T]) -> T:
        db = self._connect()
        try:
            return work(db)
        except psycopg.Error:
            if not db.closed:
                raise
        return work(self._connect())

    def _connect(self) -> Connection:
        if self._connection is None or self._connection.closed:
            db = psycopg.connect(self._conninfo, autocommit=True)
            try:
                db.execute(_SESSION.format(schema=Identifier(self._schema)))
                _create_if_missing(db, self._schema)
            except BaseException:
                db.close()
                raise
            self._connection = db
        return self._connection


def _create_if_missing(db: Connection, schema: str) -> None:
    """Looks first, since even `IF NOT EXISTS` needs the right to create."""
    if db.execute("SELECT WHERE to_regclass('run_records') IS NOT NULL").rowcount:
        return
    # `IF NOT EXISTS` also fails when two sessions run it at once. A lock that outlasts a
    # transaction lets each statement start afresh, and so see what the last holder made.
    db.execute("SELECT pg_advisory_lock(hashtext(%s))", [f"{schema}.run_records"])
    if not db.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema]).rowcount:
        db.execute(SQL("CREATE SCHEMA {}").format(Identifier(schema)))
    db.execute(_TABLE)
    db.execute("SELECT pg_advisory_unlock_all()")
