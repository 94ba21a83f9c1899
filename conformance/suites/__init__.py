"""`@conformance.suite`: one pytest item for each rule and back end, sharing one exploration."""

from conformance.suites.items import suite

__all__ = ["suite"]
