"""A subject in a server keeps its data under `path.name`: a schema, key prefix or database."""

lazy import psycopg
lazy import pymongo
lazy import redis
lazy from sqlalchemy import make_url

from tests.servers import MONGO, POSTGRES, REDIS


def create_schema(path):
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {path.name}")


def asyncpg_engine(path):
    """The URL and the options of a SQLAlchemy engine that works in the schema."""
    create_schema(path)
    url = make_url(POSTGRES).set(drivername="postgresql+asyncpg")
    options = {"connect_args": {"server_settings": {"search_path": path.name}}}
    return url.render_as_string(hide_password=False), options


def drop_schema(path):
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA IF EXISTS {path.name} CASCADE")


def drop_keys(path):
    with redis.from_url(REDIS) as client:
        for key in client.scan_iter(f"{path.name}:*", count=1000):
            client.delete(key)


def drop_database(path):
    with pymongo.MongoClient(MONGO) as client:
        client.drop_database(path.name)


def unset_variable(subject):
    """The variable that must name this subject's server, if it does not."""
    variable, url = {
        drop_schema: ("CONFORMANCE_TEST_POSTGRES", POSTGRES),
        drop_keys: ("CONFORMANCE_TEST_REDIS", REDIS),
        drop_database: ("CONFORMANCE_TEST_MONGO", MONGO),
    }.get(subject.cleanup, (None, None))
    return None if url else variable
