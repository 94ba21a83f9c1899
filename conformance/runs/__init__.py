"""Checking runs: probes round the seams record a history, and each rule is a function of it."""
