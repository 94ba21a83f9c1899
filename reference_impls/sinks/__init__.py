"""Sinks: live notice of steps, which may be lost. The store is the record."""

from reference_impls.sinks.progress import ProgressTableSink
from reference_impls.sinks.queueing import QueueFull, QueueingSink

__all__ = ["ProgressTableSink", "QueueFull", "QueueingSink"]
