import shutil
from contextlib import chdir

import pytest

from tests.gating import projects


@pytest.fixture(scope="session")
def first_approval(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("approved")):
        projects.create()
        projects.gate("--update", status=0)
    return folder


@pytest.fixture
def approved(first_approval, tmp_path):
    """A checkout, in another place, of a project whose lock is up to date."""
    shutil.copytree(first_approval, tmp_path, dirs_exist_ok=True)
