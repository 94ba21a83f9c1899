"""The rows of the tables in docs/recipes.md: a recipe's module, and its options."""

PUBLISHED = "conformance.recipes.published"
LANGGRAPH, PYDANTIC_AI = f"{PUBLISHED}.langgraph", f"{PUBLISHED}.pydantic_ai"
SYNC = {"durability": "sync"}

ROWS = {
    "The reference loop": ("reference_impls.recipe", {}),
    "LangGraph, default durability, `updates`": (LANGGRAPH, {}),
    "LangGraph, `exit`, `updates`": (LANGGRAPH, {"durability": "exit"}),
    "LangGraph, `sync`, `updates` alone": (LANGGRAPH, SYNC),
    "LangGraph, `sync`, `updates` of a subgraph": (LANGGRAPH, SYNC | {"subgraph": True}),
    "LangGraph, `sync`, `messages`": (LANGGRAPH, SYNC | {"channel": "messages"}),
    "DBOS, a workflow's stream": (f"{PUBLISHED}.dbos", {}),
    "pydantic-ai, `FunctionToolResultEvent`": (PYDANTIC_AI, {"channel": "results"}),
    "pydantic-ai, `SnapshotSavedEvent`": (PYDANTIC_AI, {}),
    "OpenAI Agents, `on_tool_end`": (f"{PUBLISHED}.openai_agents", {}),
    "ADK, events of `run_async`": (f"{PUBLISHED}.adk", {}),
}
FRAMEWORKS = {
    "The reference loop": ROWS["The reference loop"],
    "LangGraph, `sync`": (LANGGRAPH, SYNC),
    "DBOS": (f"{PUBLISHED}.dbos", {}),
    "pydantic-ai": (PYDANTIC_AI, {}),
    "OpenAI Agents": (f"{PUBLISHED}.openai_agents", {}),
    "ADK": (f"{PUBLISHED}.adk", {}),
}
