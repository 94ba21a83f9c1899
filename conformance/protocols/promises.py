"""What each framework promises of a store, and what it neither promises nor needs.

"documented" is said only where the cited words state what was broken. Where they only name the
method, or nothing is written, the promise is "implied" by the framework's own use. A finding that
has neither behind it is advice.
"""

from conformance.core.scenario import Scenario
from conformance.core.signatures import Harm
from conformance.core.violations import Violation
from conformance.protocols.frameworks import IMPLIED
from conformance.stores.spec import Call

_OF_PLAIN_CALLS = ("reads-match-writes", "paging-is-exact")
_READ_BACK = "implied: a run goes on from what it reads back, so that must be what it wrote"


def _by_rule(rule: str) -> str | None:
    """No framework's docs speak of faults, so a rule that is new here is never "documented"."""
    return None if rule in _OF_PLAIN_CALLS else IMPLIED.get(rule, _READ_BACK)


def _has(steps: Scenario, op: str) -> bool:
    return any(inner.op == op for step in steps for inner in step.walk())


def of_langgraph(rule: str, call: Call | None) -> str:
    if rule == "ids-stay-apart":
        return 'documented: BaseCheckpointSaver, "the `thread_id` is the primary key"'
    if general := _by_rule(rule):
        return general
    if call and call.op == "list" and call.paged:
        return "implied: get_state_history hands its filter, cursor and limit to the saver"
    if call and call.op in ("delete_thread", "delete_for_runs", "copy_thread", "prune"):
        return f"documented: BaseCheckpointSaver.{call.op}"  # for any thread, with no set-up
    return _READ_BACK


def advice_on_langgraph(violation: Violation, steps: Scenario) -> str | None:
    in_the_loop = violation.is_hang or violation.traceback or violation.sign == "no order fits"
    if steps and steps[-1].op == "meanwhile" and in_the_loop:
        return "LangGraph never calls a saver from inside a loop over its listing"
    if not violation.traceback and any(
        step.args.get("metadata_holds") == "the config's" for step in steps
    ):
        return (
            "LangGraph's savers add the config's metadata for filters to find, but none promises to"
        )
    return None


def unused_by_langgraph(call: Call) -> str | None:
    if call.op == "list" and call.args["ns"] is None:
        return "LangGraph always names a thread and a namespace when it lists checkpoints"
    return None


def of_openai(rule: str, call: Call | None) -> str:
    if general := _by_rule(rule):
        return general
    if call and call.paged:
        return 'documented: Session.get_items, "the latest N items in chronological order"'
    if call and call.op == "pop_item":
        return 'documented: Session.pop_item, "the most recent item", or None if there is none'
    return _READ_BACK


def advice_on_openai(steps: Scenario) -> str | None:
    return "the Runner changes no item that a session holds" if _has(steps, "scribble") else None


def of_adk(rule: str, call: Call | None) -> str:
    if general := _by_rule(rule):
        return general
    if call and call.paged:
        return "documented: GetSessionConfig, on num_recent_events and after_timestamp"
    if call and call.op in ("list_sessions", "get_user_state"):
        return f"documented: BaseSessionService.{call.op}, on what it returns"
    return "implied: what was appended, in that order, as InMemorySessionService gives it"


def advice_on_adk(violation: Violation, steps: Scenario) -> str | None:
    """An event that is lost or refused is a fault, however it is stamped."""
    if violation.harm == Harm.LOST_DATA or violation.traceback:
        return None
    stamps = {step.args.get(name) for step in steps for name in ("stamp", "meanwhile")}
    if "earlier" in stamps:
        return "it takes a back-dated event, and ADK stamps each event as it is made"
    if violation.wanted == "StaleSessionError":
        return "ADK lets a service miss a stale copy, and merge the append"
    return None


def of_step_store(rule: str, call: Call | None) -> str:
    if general := _by_rule(rule):
        return general
    if call and call.op == "list_runs":
        return 'documented: StepStore.list_runs, "matching `RunRecord`s sorted by `started_at`"'
    if call and call.op == "latest_snapshot":
        return 'documented: StepStore, "`latest_snapshot` returns the newest snapshot"'
    return _READ_BACK


def advice_on_step_store(steps: Scenario) -> str | None:
    if any(step.args.get("utc_offset") for step in steps):
        return "it takes a time in another zone, and StepPersistence stamps each run in UTC"
    reason = "StepPersistence gives a store its own copy of the messages"
    return reason if _has(steps, "scribble") else None
