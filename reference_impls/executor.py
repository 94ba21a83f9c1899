"""An executor whose tools are plain Python functions."""

import inspect
import json
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import anyio.lowlevel
import anyio.to_thread

from conformance.seams import Action, ActionOutcome, ActionStatus, Json
from reference_impls.shielding import uninterrupted

Function = Callable[..., object]


class FunctionExecutor:
    """Takes functions, or a mapping of tool names to them.

    An unknown tool, or arguments that do not fit the signature, are `REJECTED` without a call.
    An exception is an `ENV_FAULT`. A result that is not a string is shown to the model as JSON.
    """

    def __init__(self, functions: Iterable[Function] | Mapping[str, Function]) -> None:
        named = functions if isinstance(functions, Mapping) else _by_name(functions)
        self._tools = {name: _Tool(function) for name, function in named.items()}

    def parameters(self) -> Mapping[str, str]:
        return {f"tool.{name}": tool.usage for name, tool in self._tools.items()}

    def describe(self) -> str:
        """Each tool's signature and docstring, for a prompt."""
        return "\n".join(
            f"- {name}{tool.usage} {tool.summary}".rstrip() for name, tool in self._tools.items()
        )

    async def execute(self, action: Action) -> ActionOutcome:
        await anyio.lowlevel.checkpoint()
        try:
            if action.tool_name not in self._tools:
                raise TypeError(f"no tool is named {action.tool_name!r}")
            tool = self._tools[action.tool_name]
            arguments = tool.bind(_copy(action.tool_arguments))
        except TypeError as error:
            return ActionOutcome(status=ActionStatus.REJECTED, observation=str(error))
        try:
            result = await tool.call(arguments)
        except Exception as error:
            failure = "".join(traceback.format_exception_only(error)).strip()
            return ActionOutcome(status=ActionStatus.ENV_FAULT, observation=failure)
        return ActionOutcome(status=ActionStatus.OK, observation=_as_text(result))


class _Tool:
    def __init__(self, function: Function) -> None:
        self._function = function
        # What a partial has fixed, such as a key, is not the model's to see or to replace.
        self._fixed = function.keywords.keys() if isinstance(function, partial) else frozenset()
        parameters = [
            parameter
            for parameter in inspect.signature(function, eval_str=True).parameters.values()
            if parameter.name not in self._fixed and parameter.kind != parameter.VAR_POSITIONAL
        ]
        if any(parameter.kind == parameter.POSITIONAL_ONLY for parameter in parameters):
            raise ValueError(f"{function!r} takes arguments by position only: wrap it in a def")
        self._signature = inspect.Signature(parameters)
        self.usage = f"({', '.join(map(_usage, parameters))})"
        documented = function.func if isinstance(function, partial) else function
        self.summary = " ".join((inspect.getdoc(documented) or "").split())

    def bind(self, arguments: dict[str, Json]) -> dict[str, Json]:
        """Return `arguments`, or raise `TypeError` if the function does not take them."""
        if fixed := sorted(arguments.keys() & self._fixed):
            raise TypeError(f"got an unexpected keyword argument {fixed[0]!r}")
        for name, given in self._signature.bind(**arguments).arguments.items():
            parameter = self._signature.parameters[name]
            values = given.values() if parameter.kind == parameter.VAR_KEYWORD else [given]
            if not all(_fits(value, parameter.annotation) for value in values):
                raise TypeError(f"an argument does not fit {_usage(parameter)}")
        return arguments

    async def call(self, arguments: dict[str, Json]) -> object:
        call = partial(self._function, **arguments)
        if inspect.iscoroutinefunction(self._function):
            result = call()
        else:
            result = await _in_own_thread(call)
        return await result if inspect.isawaitable(result) else result


async def _in_own_thread(call: Callable[[], object]) -> object:
    """Outside the shared limit, or slow tools would take the threads that stores need."""
    await anyio.lowlevel.checkpoint_if_cancelled()
    run_sync = partial(anyio.to_thread.run_sync, limiter=anyio.CapacityLimiter(1))
    (result,) = await uninterrupted(run_sync, lambda: [call()])  # trio refuses a bare coroutine
    return result


def _by_name(functions: Iterable[Function]) -> dict[str, Function]:
    named: dict[str, Function] = {}
    for function in functions:
        name = getattr(function, "__name__", "")
        if not name.isidentifier() or name in named:
            raise ValueError(f"{function!r} has no name of its own: pass {{name: function}}")
        named[name] = function
    return named


def _usage(parameter: inspect.Parameter) -> str:
    """Without the default, which may be a secret, or print differently in another process."""
    hint = parameter.annotation
    bare = parameter.replace(
        default=parameter.empty,
        annotation=get_args(hint)[0] if get_origin(hint) is Annotated else hint,
    )
    return f"{bare}" if parameter.default is parameter.empty else f"{bare} = ..."


def _fits(value: Any, hint: Any) -> bool:
    """Whether a JSON value suits an annotation. One that JSON cannot express takes anything."""
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind is Annotated:
        return _fits(value, inner[0])
    if kind in (Union, UnionType):
        return any(_fits(value, arm) for arm in inner)
    if kind is Literal:
        return any(type(value) is type(choice) and value == choice for choice in inner)
    if kind in (list, Sequence):
        return type(value) is list and (not inner or all(_fits(v, inner[0]) for v in value))
    if kind in (dict, Mapping):
        return type(value) is dict and (
            not inner or all(_fits(v, inner[1]) for v in value.values())
        )
    if kind is float:
        return type(value) in (int, float)
    return type(value) is kind if kind in (str, int, bool, NoneType) else True


def _copy(value: Any) -> Any:
    """The loop stores the action's arguments after the call, so a tool gets its own."""
    if isinstance(value, Mapping):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list | tuple) else value


def _as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    try:
        return json.dumps(result, ensure_ascii=False, default=str)
    except TypeError, ValueError, RecursionError:  # the tool has acted, so this is no fault
        return f"<a {type(result).__name__} that cannot be shown as JSON>"
