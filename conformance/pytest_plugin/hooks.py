"""The pytest plugin: every pytest run loads it, so it imports nothing of the kit's until needed.

The imports are inside functions, since pytest reads every name here and would load a lazy one.
"""

import os
from typing import Any

import pytest

_FORMATS = ("json", "junit", "markdown", "html")
_SEED = pytest.StashKey[int]()  # for the suites that are given none


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance", "seam-conformance suites")
    group.addoption("--conformance-profile", metavar="NAME", help="quick, default or deep")
    group.addoption("--conformance-seed", metavar="N", type=int, help="repeat an earlier run")
    group.addoption("--conformance-jobs", metavar="N", type=int, help="worker processes")
    group.addoption("--conformance-replay", metavar="FILE", help="play only this saved failure")
    for name in _FORMATS:
        group.addoption(f"--conformance-{name}", metavar="FILE", help=f"write a {name} report")


def pytest_configure(config: pytest.Config) -> None:
    from_controller = getattr(config, "workerinput", {})
    fresh = int.from_bytes(os.urandom(4)) % 1_000_000  # `random` may have been seeded by a plugin
    config.stash[_SEED] = from_controller.get("conformance_seed", fresh)
    files = {
        name: config.invocation_params.dir / os.path.expanduser(file)
        for name in _FORMATS
        if (file := config.getoption(f"conformance_{name}"))
    }
    if files and not config.option.collectonly:
        from conformance.pytest_plugin import gathering

        config.pluginmanager.register(gathering.Sender())
        if not from_controller:
            config.pluginmanager.register(gathering.Writer(files))


@pytest.fixture
def conformance_report(request: pytest.FixtureRequest) -> object:
    """The exploration behind an item of a `conformance.suite`."""
    from conformance.pytest_plugin.exploring import report_for

    return report_for(request, request.config.stash[_SEED])


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["conformance_seed"] = node.config.stash[_SEED]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any, ids: list[str]) -> None:
    """Only now is it known whether there is a suite. xdist has made its scheduler, and not used
    it yet. Only the default one is changed, never one that the user chose or wrote."""
    from conformance.pytest_plugin.names import suite_of

    if any(map(suite_of, ids)):
        from conformance.pytest_plugin.scheduling import SuiteScheduling

        scheduler = node.config.pluginmanager.getplugin("dsession").sched
        if type(scheduler) is SuiteScheduling.__base__:
            scheduler.__class__ = SuiteScheduling


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Under `--dist loadgroup`, each suite is a group, unless the user has put it in one."""
    if config.getoption("loadgroup", False):
        from conformance.pytest_plugin.names import suite_of

        groups: dict[str, str] = {}
        for item in items:
            if (name := suite_of(item.nodeid)) and not item.get_closest_marker("xdist_group"):
                group = groups.setdefault(name, f"suite{len(groups)}")
                item.add_marker(pytest.mark.xdist_group(group))
