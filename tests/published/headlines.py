"""One line for each distinct finding in a published class, worst first. They are model-labelled."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Headline:
    text: str
    pattern: str = ""  # sought in a finding's class, rule and steps, in that order
    script: str = ""  # in confirm/


HEADLINES = (
    Headline(
        "ADK's Redis service joins ids with colons, so two users can share one session.",
        "RedisSessionService.*AlreadyExistsError",
        "adk_redis_joined_ids",
    ),
    Headline(
        "ADK's database service never opens again if it is killed while creating its tables.",
        "DatabaseSessionService.* survives-kill.*Schema version",
    ),
    Headline(
        "LangGraph's SQLite stores never open again if they are killed during their first setup.",
        "SqliteStore survives-kill.*duplicate column",
    ),
    Headline(
        "One full disk makes a run's events unreadable in pydantic-ai's FileStepStore.",
        "FileStepStore survives-full-disk",
    ),
    Headline(
        "One lone surrogate makes a run's events unreadable in pydantic-ai's FileStepStore.",
        "FileStepStore values-round-trip",
    ),
    Headline(
        "A cancel leaves a transaction open in LangGraph's AsyncSqliteSaver, so a checkpoint that"
        " was read is lost.",
        "AsyncSqliteSaver cancel-is-atomic",
    ),
    Headline(
        "A cancel scope costs LangGraph's AsyncPostgresSaver its only connection, for good.",
        "AsyncPostgresSaver cancel-is-atomic.*connection is closed",
        "langgraph_postgres_cancel",
    ),
    Headline(
        "A cancelled delete_thread in LangGraph's AsyncPostgresSaver leaves the writes behind.",
        "AsyncPostgresSaver cancel-is-atomic.*delete_thread",
    ),
    Headline(
        "ADK's Redis service keeps half of an append that fails, is cancelled or is killed.",
        "RedisSessionService (values-round-trip|failed-write|cancel-is-atomic|survives-kill)",
        "adk_redis_half_append",
    ),
    Headline(
        "ADK's Redis service brings back a session that is deleted during an append.",
        "RedisSessionService (concurrent|handles-agree).*delete_session",
        "adk_redis_delete_race",
    ),
    Headline(
        "ADK's Redis service can order two appends one way in the events, and the other in state.",
        "RedisSessionService concurrent",
        "adk_redis_crossed_appends",
    ),
    Headline(
        "LangGraph's PostgreSQL savers keep half of a put that races delete_thread.",
        "PostgresSaver handles-agree.*delete_thread",
        "langgraph_postgres_delete_race",
    ),
    Headline(
        "ADK's MongoDB service lets a cancelled delete erase what is written after it.",
        "MongoDbSessionService cancel-is-atomic",
        "adk_mongo_late_delete",
    ),
    Headline(
        "ADK's SQLite service cuts a string in the state at a NUL, only on SQLite 3.44 or older.",
        r"google-adk.* values-round-trip.*a\\x00b",
        "adk_sqlite_nul",
    ),
    Headline(
        "ADK's database service swaps two events that have one timestamp.",
        r" DatabaseSessionService.* reads-match-writes.*e2, timestamp=t\+0.125",
    ),
    Headline(
        "A read that races a write in ADK's SQL services gives events and state that disagree.",
        "google-adk.* (concurrent-calls-serialize|handles-agree).*no order of them",
        "adk_torn_read",
    ),
    Headline(
        "A read that races delete_thread in LangGraph's SQLite savers gives checkpoints without"
        " their writes.",
        "SqliteSaver handles-agree.*delete_thread.*got: ",
    ),
    Headline(
        "ADK's database service fails a call while another handle is creating its tables.",
        "DatabaseSessionService.* handles-agree.*Schema version",
    ),
    Headline(
        "LangGraph's PostgresStore compares numbers as text in a filter, so 2 is not less than 10.",
        r"PostgresStore reads-match-writes.*rank='\$",
        "langgraph_postgres_store_filter",
    ),
    Headline(
        "Of two saves of one new task at once, A2A's DatabaseTaskStore fails one.",
        "DatabaseTaskStore.*IntegrityError",
    ),
    Headline(
        "Agent Framework's FileCheckpointStorage turns the integer keys of a state into strings.",
        "FileCheckpointStorage reads-match-writes.*int_keys",
    ),
    Headline(
        "LangGraph's SQLite stores take a NaN, and give back None.",
        "SqliteStore values-round-trip.*wanted: nan",
    ),
    Headline(
        "LangGraph's InMemoryStore keeps the caller's nested lists.",
        "InMemoryStore no-aliasing",
        "langgraph_store_aliasing",
    ),
    Headline(
        "Strands' LocalFileStorage does its file I/O on the event loop's thread.",
        "LocalFileStorage loop-stays-free",
        "strands_blocking_write",
    ),
    Headline(
        "Of two snapshots that are saved at once, pydantic-ai's FileStepStore can lose one.",
        "FileStepStore (handles-agree|concurrent).*task 1: store.save_snapshot",
        "pydantic_file_store",
    ),
    Headline(
        "Racing appends with one idempotency key both land in pydantic-ai's FileStepStore.",
        "FileStepStore concurrent",
        "pydantic_file_store",
    ),
    Headline(
        "LangGraph's PostgreSQL savers and store give back a huge float as an integer.",
        "Postgres(Saver|Store) values-round-trip",
        "langgraph_postgres_float",
    ),
    Headline(
        "LangGraph's SQLite savers refuse metadata that holds messages, as LangGraph sent before"
        " 0.5.",
        "SqliteSaver values-round-trip.*AIMessage",
    ),
    Headline(
        "A run whose id is '.' is never listed by pydantic-ai's FileStepStore.",
        "FileStepStore ids-stay-apart",
    ),
    Headline(
        "LangGraph's AsyncSqliteSaver raises if its first call is adelete_thread.",
        "AsyncSqliteSaver reads-match-writes.*no such table",
    ),
    Headline(
        "ADK's SQLite service reads every event to find the latest two.",
        "google-adk.* cost-stays-flat",
        "adk_sqlite_recent_cost",
    ),
    Headline(
        "ADK's SQL services miss a stale copy unless the newer event is stamped later.",
        "google-adk.*wanted: StaleSessionError",
    ),
    Headline(
        "ADK's SQLite and MongoDB services move a back-dated event to its place in time.",
        r"google-adk.* reads-match-writes.*timestamp=t\+0.0,",
    ),
    Headline(
        "LangGraph's SQLite and PostgreSQL savers hang if called inside a loop over their listing.",
        "langgraph.*while iterating",
    ),
    Headline(
        "LangGraph's InMemorySaver raises if a loop over its listing reads a new namespace.",
        "InMemorySaver.*dictionary changed size",
    ),
    Headline(
        "ADK's MongoDB service waits a minute or more for a killed process's transaction to end.",
        "MongoDbSessionService.*to expire",
    ),
    Headline(
        "The ids ./a and a are one checkpoint in Agent Framework's FileCheckpointStorage.",
        "FileCheckpointStorage ids-stay-apart",
    ),
    Headline(
        "The Claude SDK's InMemorySessionStore keeps the caller's own entries.",
        "InMemorySessionStore no-aliasing",
    ),
    Headline(
        "pydantic-ai's SqliteStepStore misorders runs whose times are in different zones.",
        "SqliteStepStore.* in UTC-",
    ),
    Headline(
        "After a fork, LangGraph's history can show a join as due too early, over any saver that"
        " awaits. No saver can mend that.",
        "never met by a check",
        "langgraph_barrier_race",
    ),
    Headline(
        "pydantic-ai's InMemoryStepStore keeps the caller's own messages.",
        "InMemoryStepStore no-aliasing",
        "pydantic_memory_aliasing",
    ),
)


def headline_for(name, finding):
    text = " ".join([name, finding["rule"], *finding["lines"]])
    plain = Headline(f"{name.partition(' ')[2]}: {finding['message']}")
    return next((each for each in HEADLINES if re.search(each.pattern, text)), plain)
