"""The few JSON views that the page reads. Ids travel in the query, never a path."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing

from starlette.datastructures import QueryParams

from reference_impls.history import Gone, RunHistory
from reference_impls.history.folder import Content
from reference_impls.history.vocabulary import readable

type View = Callable[[RunHistory, QueryParams], Awaitable[object]]

_PAGE_SIZE = 200
_RUNS_BY_DEFAULT = 50
_MOST_SHOWN = 200_000  # characters of one file; a browser stalls on many more


async def _runs(history: RunHistory, query: QueryParams) -> object:
    return await history.list_runs(
        offset=_number(query, "offset") if "offset" in query else 0,
        limit=_number(query, "limit") if "limit" in query else _RUNS_BY_DEFAULT,
    )


async def _events(history: RunHistory, query: QueryParams) -> object:
    run_id = _required(query, "run")
    page = await history.read_events(
        run_id,
        after_seq=_number(query, "after") if "after" in query else None,
        before_seq=_number(query, "before") if "before" in query else None,
        limit=_PAGE_SIZE,
        invocation_id=query.get("invocation"),
        include_timeline_projection=True,
        skip_damage=True,
    )
    async with aclosing(history.subscribe_live_projection(run_id)) as live:
        previews = await anext(live)
    return {
        "events": page.events,
        "full": len(page.events) == _PAGE_SIZE,
        "run": page.timeline_projection,
        "previews": [
            {"id": p.id, "invocation_id": p.invocation_id, "kind": p.kind, "text": _text(p.text)}
            for p in previews
        ],
    }


async def _event(history: RunHistory, query: QueryParams) -> object:
    content = await history.read_content(_required(query, "run"), _number(query, "seq"))
    return {"content": _shown(content)}


async def _turn(history: RunHistory, query: QueryParams) -> object:
    turn = await history.read_model_turn(_required(query, "run"), _number(query, "seq"))
    return {"content": _shown(turn.content)}


async def _task(history: RunHistory, query: QueryParams) -> object:
    detail = await history.read_task_detail(_required(query, "run"), _required(query, "task"))
    return {"content": _shown(detail.content)}


def _shown(content: Mapping[str, Content]) -> list[dict[str, object]]:
    shown: list[dict[str, object]] = []
    for role, value in content.items():
        if isinstance(value, Gone):
            shown.append({"role": role, "gone": value.value})
        else:
            text = _text(value)
            omitted = max(len(text) - _MOST_SHOWN, 0)
            shown.append({"role": role, "text": text[:_MOST_SHOWN], "omitted": omitted})
    return shown


def _text(value: object) -> str:
    """Made here, since a browser would round a long integer and refuse NaN."""
    text = value if isinstance(value, str) else readable(value, indent=2)
    return text.encode(errors="backslashreplace").decode()


def _required(query: QueryParams, name: str) -> str:
    if name not in query:
        raise ValueError(f"the query needs {name}=")
    return query[name]


def _number(query: QueryParams, name: str) -> int:
    text = _required(query, name)
    if not text.isdecimal():
        raise ValueError(f"{name} must be a whole number, not {text!r}")
    return int(text)


VIEWS: dict[str, View] = {
    "runs": _runs,
    "events": _events,
    "event": _event,
    "turn": _turn,
    "task": _task,
}
