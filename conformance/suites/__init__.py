"""`@conformance.suite`: one pytest item for each rule and back end, sharing one exploration."""
