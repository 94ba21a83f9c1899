"""Playing chosen scenarios on a recipe, with no search and no shrinking."""

from conformance.checking.inspection.identifying import identify
from conformance.checking.inspection.preloading import prebuild_schemas, preload_imports
from conformance.recipes.client import RecipeClient
from conformance.running.setup import Setup
from conformance.sandbox.scratch import scratch_folder


def play(subject, *scenarios):
    """A client for each scenario, with every violation in its `ignored`."""
    clients = []
    with scratch_folder() as scratch:
        setup = identify(Setup(subject, "", scratch, slowest_call=1), "asyncio")
        for scenario in scenarios:
            sandbox = setup.sandbox("asyncio", real_time=True)
            try:
                clients.append(RecipeClient(setup, sandbox, lambda _: False).play(scenario))
                if sandbox.running and len(clients) == 1 < len(scenarios):
                    preload_imports(sandbox)
                    prebuild_schemas(sandbox)
            finally:
                sandbox.stop()
    return clients
