"""The servers that some tests need, each named by a variable. `.ci/run` starts the first two."""

import os

import pytest

POSTGRES = os.environ.get("CONFORMANCE_TEST_POSTGRES", "")
REDIS = os.environ.get("CONFORMANCE_TEST_REDIS", "")
MONGO = os.environ.get("CONFORMANCE_TEST_MONGO", "")


def needs(server):
    variable = f"CONFORMANCE_TEST_{server.upper()}"
    reason = f"set {variable} to the URL of a scratch database"
    return pytest.mark.skipif(not os.environ.get(variable), reason=reason)


needs_postgres = needs("postgres")
