"""The server for tests that need PostgreSQL. `.ci/run` starts one."""

import os

import pytest

URL = os.environ.get("CONFORMANCE_TEST_POSTGRES", "")

needs_postgres = pytest.mark.skipif(
    not URL, reason="set CONFORMANCE_TEST_POSTGRES to the URL of a scratch database"
)
