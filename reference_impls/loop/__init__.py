"""The agent loop. `conformance.seams.Runtime` states what it promises."""

from reference_impls.loop.runtime import Loop

__all__ = ["Loop"]
