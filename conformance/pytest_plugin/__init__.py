"""`@conformance.suite`: one pytest item for each rule and back end, which share one check."""
