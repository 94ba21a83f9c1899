"""InMemoryStore keeps the caller's nested lists, which a database would have copied."""

from langgraph.store.memory import InMemoryStore

store, value = InMemoryStore(), {"facts": ["one"]}
store.put(("user",), "a", value)
value["facts"].append("never stored")
assert store.get(("user",), "a").value == {"facts": ["one"]}, "the stored value changed"
