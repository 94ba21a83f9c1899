import os
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

os.environ |= {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A process that holds the frameworks takes three times as long to fork. So `tests/published`
    is run apart, and the faulty subjects that import one come last."""
    items.sort(key=lambda item: "framework" in item.nodeid or "adk_" in item.nodeid)
    # A list, and not decorators, because many slow tests are single cases of a generated table.
    slow = set(Path(__file__).with_name("slow.txt").read_text().splitlines())
    for item in items:
        if item.nodeid in slow:
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    """Saved failures of one test must not be tried first in the next."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def with_seeds_that_repeat(monkeypatch):
    """Hypothesis draws on the constants of each local module that is loaded. In a checkout those
    include the kit's, so a seed's examples would depend on which tests a worker had run before."""
    monkeypatch.setattr(providers, "is_local_module_file", lambda path: False)


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param
