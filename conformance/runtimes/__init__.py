"""Checking a runtime, or one seam in place inside a runtime.

The runtime is given seams that record every call, and each rule is a function of that record.
"""
