"""LangGraph's PostgresStore compares numbers as text in a filter, so 2 is not less than 10."""

import os
import uuid

import psycopg
from langgraph.store.postgres import PostgresStore
from psycopg.conninfo import make_conninfo

url, schema = os.environ["CONFORMANCE_TEST_POSTGRES"], f"c{uuid.uuid4().hex}"
address = make_conninfo(url, options=f"-c search_path={schema}")
with psycopg.connect(url, autocommit=True) as connection:
    connection.execute(f"CREATE SCHEMA {schema}")
    try:
        with PostgresStore.from_conn_string(address) as store:
            store.setup()
            store.put(("notes",), "a", {"rank": 2})
            found = store.search(("notes",), filter={"rank": {"$lt": 10}})
    finally:
        connection.execute(f"DROP SCHEMA {schema} CASCADE")

assert found == []
print("an item of rank 2 is not found among those of a rank under 10")
