import threading
from functools import partial
from typing import Annotated, Literal

import anyio
import pytest

from conformance.seams import Action, ActionStatus
from reference_impls.executor import FunctionExecutor
from tests.reference_impls.kit import assert_passes

pytestmark = pytest.mark.anyio


def rank(items: list[int], order: Literal["up", "down"] = "up", limit: float | None = None):
    """Sort numbers."""
    items.sort(reverse=order == "down")
    return items


async def wait(**labels: Annotated[str, object()]):
    await anyio.sleep(0.001)
    return "waited"


def fail():
    raise TypeError("inside the tool")


def action(name, /, **arguments):
    return Action(run_id="r", call_id="c", tool_name=name, tool_arguments=arguments)


def executor(path=None):
    return FunctionExecutor([rank, wait, fail])


async def test_a_tool_changes_only_its_own_copy_of_the_arguments():
    given = action("rank", items=[2, 1], limit=3)
    outcome = await executor().execute(given)
    assert (outcome.status, outcome.observation) == (ActionStatus.OK, "[1, 2]")
    assert given.tool_arguments["items"] == [2, 1]


@pytest.mark.parametrize(
    "given",
    [
        action("absent"),
        action("rank"),
        action("rank", items=[], extra=1),
        action("rank", items="12"),
        action("rank", items=[True]),
        action("rank", items=[], order="sideways"),
        action("rank", items=[], limit="3"),
        action("wait", label=1),
    ],
)
async def test_bad_arguments_are_rejected(given):
    assert (await executor().execute(given)).status == ActionStatus.REJECTED


async def test_even_a_type_error_in_the_tool_is_a_fault():
    outcome = await executor().execute(action("fail"))
    assert outcome.status == ActionStatus.ENV_FAULT
    assert outcome.observation == "TypeError: inside the tool"


async def test_a_sync_tool_runs_off_the_loop_and_a_returned_coroutine_is_awaited():
    tools = FunctionExecutor({"thread": lambda: threading.get_ident(), "wait": lambda: wait()})
    assert int((await tools.execute(action("thread"))).observation) != threading.get_ident()
    assert (await tools.execute(action("wait"))).observation == "waited"


async def test_what_a_partial_fixes_is_neither_shown_nor_replaced():
    def fetch(page: int, region="private", **more):
        """Get a page."""
        return more["key"]

    tools = FunctionExecutor({"fetch": partial(fetch, key="secret")})
    assert tools.describe() == "- fetch(page: int, region = ..., **more) Get a page."
    assert (await tools.execute(action("fetch", page=1))).observation == "secret"
    assert (await tools.execute(action("fetch", page=1, key="x"))).status == ActionStatus.REJECTED


@pytest.mark.parametrize("functions", [[rank, rank], [lambda: 1], [len]])
def test_a_function_that_could_never_be_called_is_refused(functions):
    with pytest.raises(ValueError, match=r"no name of its own|by position only"):
        FunctionExecutor(functions)


def test_it_passes_the_kit():
    assert_passes(
        executor,
        "answers-in-contract",
        "cancel-passes-through",
        "snapshot-mismatch",
        samples=[action("rank", items=[2, 1]), action("wait"), action("fail"), action("absent")],
        variants=[lambda path: FunctionExecutor([rank])],
    )
