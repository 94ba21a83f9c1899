import os

import pytest

os.environ |= {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    """Saved failures of one test must not be tried first in the next."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param
