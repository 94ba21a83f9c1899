"""InMemoryStore keeps the caller's nested lists, which a database would have copied."""

from langgraph.store.memory import InMemoryStore

store, value = InMemoryStore(), {"facts": ["one"]}
store.put(("user",), "a", value)
value["facts"].append("never stored")
stored = store.get(("user",), "a").value
assert stored == {"facts": ["one", "never stored"]}
print("the stored value changed to", stored)
