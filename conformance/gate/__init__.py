"""The gate: what the project does now, against what `conformance.lock` approved."""
