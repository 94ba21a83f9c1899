"""The kinds of subject, and the methods by which each is known."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    name: str
    methods: tuple[str, ...]
    spec: str | None = None  # for storage: "module:class", imported only when the kind is used
    is_seam: bool = False  # one of the five that a runtime is given
    factory_also_takes: tuple[str, ...] = ()  # keyword arguments, after `path`


KINDS = {
    kind.name: kind
    for kind in (
        Kind("runtime", ("run", "resume")),
        Kind("store", ("append", "read"), "conformance.protocols.store:StoreSpec", True),
        Kind("journal", ("append", "read_events"), "conformance.protocols.journal:JournalSpec"),
        Kind("sink", ("emit",), is_seam=True),
        Kind("model", ("call",), is_seam=True),
        Kind("parser", ("parse",), is_seam=True),
        Kind("executor", ("execute",), is_seam=True),
        Kind(
            "langgraph",
            ("get_tuple", "list", "put", "put_writes"),
            "conformance.protocols.langgraph:LangGraphSpec",
        ),
        Kind(
            "openai-session",
            ("get_items", "add_items", "pop_item", "clear_session"),
            "conformance.protocols.openai_session:OpenAISessionSpec",
            factory_also_takes=("session_id",),
        ),
        Kind(
            "adk-session",
            ("create_session", "get_session", "list_sessions", "delete_session", "append_event"),
            "conformance.protocols.adk_session:AdkSessionSpec",
        ),
        Kind(
            "pydantic-step-store",
            ("register_run", "append_event", "list_events", "save_snapshot", "latest_snapshot"),
            "conformance.protocols.step_store:StepStoreSpec",
        ),
        Kind(
            "langgraph-store",
            ("get", "put", "delete", "search", "list_namespaces", "batch"),
            "conformance.protocols.langgraph_store:LangGraphStoreSpec",
        ),
        Kind(
            "strands-storage",
            ("write", "read", "delete", "list"),
            "conformance.protocols.strands_storage:StrandsStorageSpec",
        ),
        Kind(
            "a2a-task-store",
            ("save", "get", "list", "delete"),
            "conformance.protocols.a2a_task_store:TaskStoreSpec",
        ),
        Kind(
            "claude-session-store",
            ("append", "load"),
            "conformance.protocols.claude_session_store:SessionStoreSpec",
        ),
        Kind(
            "agent-framework-checkpoints",
            ("save", "load", "list_checkpoints", "delete", "get_latest", "list_checkpoint_ids"),
            "conformance.protocols.agent_framework_checkpoints:CheckpointsSpec",
        ),
        Kind("like", (), "conformance.protocols.like.spec:LikeSpec"),  # named by the option `like`
        Kind("recipe", ("start", "resume")),
    )
}
STORAGE = frozenset(name for name, kind in KINDS.items() if kind.spec)
SEAMS = frozenset(name for name, kind in KINDS.items() if kind.is_seam)


def missing_methods(kind: Kind, subject: object) -> list[str]:
    needed = (*kind.methods, "parameters") if kind.is_seam else kind.methods
    return [name for name in needed if not callable(getattr(subject, name, None))]


def closest_kind(subject: object) -> Kind | None:
    """The kind whose methods the subject most nearly has, if it has any."""

    def likeness(kind: Kind) -> tuple[float, int]:
        present = sum(callable(getattr(subject, name, None)) for name in kind.methods)
        return present / len(kind.methods), present

    best = max((kind for kind in KINDS.values() if kind.methods), key=likeness)
    return best if likeness(best)[1] else None
