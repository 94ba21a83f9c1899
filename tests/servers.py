"""The servers that some tests need, each named by a variable. `.ci/run` starts PostgreSQL."""

import os

import pytest

POSTGRES = os.environ.get("CONFORMANCE_TEST_POSTGRES", "")
REDIS = os.environ.get("CONFORMANCE_TEST_REDIS", "")
MONGO = os.environ.get("CONFORMANCE_TEST_MONGO", "")

needs_postgres = pytest.mark.skipif(
    not POSTGRES, reason="set CONFORMANCE_TEST_POSTGRES to the URL of a scratch database"
)
