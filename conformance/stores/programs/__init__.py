"""`framework-agrees`: the real framework makes the calls, and its in-memory store is the model."""
