"""The catalogue: the one source for `rules`, `explain`, reports and docs/rules.md."""

from collections.abc import Set
from dataclasses import dataclass

from conformance.core.kinds import KINDS, SEAMS, STORAGE


@dataclass(frozen=True)
class Rule:
    name: str
    group: str
    kinds: Set[str]
    summary: str
    detail: str
    usual_fix: str
    headline: bool = False


_LOOP = {"runtime"}
_RECIPE = {"recipe"}
_HOSTED = _LOOP | SEAMS
_WITH_STORE = _LOOP | {"store"}
_WITH_SINK = _LOOP | {"store", "sink"}

_CATALOGUE = (
    Rule(
        "write-before-emit",
        "Runs",
        _WITH_SINK | _RECIPE,
        "A step is stored before its event is emitted.",
        "When `emit` begins, the store has acknowledged that step's `StepCompleted`, and a reader "
        "finds it, through a second handle if the store allows one. Slow and failing stores too.",
        "Await the append, then emit. In a store, commit before returning.",
        headline=True,
    ),
    Rule(
        "no-reemit-on-resume",
        "Runs",
        _WITH_SINK | _RECIPE,
        "A resume emits the steps that it completes, and no others.",
        "Replayed and `UNKNOWN` steps are emitted. A step read back from the log is not, even if "
        "the crash came before its event.",
        "Emit in one place only, straight after appending `StepCompleted`.",
        headline=True,
    ),
    Rule(
        "cancel-passes-through",
        "Runs",
        (_HOSTED | STORAGE | _RECIPE) - {"parser"},
        "A cancel at any await reaches the caller as a cancel.",
        "It is not swallowed, converted or counted as a failure, and no model call or action "
        "starts after it. Finishing first is right, and so is shielding a write. Both "
        "`Task.cancel()` and cancel scopes are tried.",
        "Catch `Exception`, not `BaseException`, and re-raise after any clean-up.",
        headline=True,
    ),
    Rule(
        "per-run-failure-count",
        "Runs",
        _WITH_SINK | _RECIPE,
        "`event_delivery_failures` counts this call's failed emits.",
        "Each `emit` that raises an `Exception` counts once. The count is not shared with other "
        "runs or carried over a resume.",
        "Keep the counter in the call's own state, not on the runtime or the definition.",
        headline=True,
    ),
    Rule(
        "contiguous-seq",
        "Runs",
        _WITH_SINK | _RECIPE | {"journal"},
        "Sequence numbers and step indexes run 1, 2, 3.",
        "There is no gap or repeat, across tasks, invocations, refused writes, cancels, restarts "
        "and crashes.",
        "Take the number from what is stored, under the same lock as the write.",
        headline=True,
    ),
    Rule(
        "snapshot-mismatch",
        "Runs",
        _HOSTED | _RECIPE,
        "A resume under changed settings is refused, and one under the same settings is not.",
        "`ParameterMismatch` names every key changed, added or removed, before any write, call or "
        "event, for finished runs too. A seam's `parameters()` is the same after use, after a "
        "restart and in another process, and differs for each of its `variants`.",
        "Compare the keys of both snapshots, first of all. Keep counters, addresses and `hash()` "
        "out of `parameters()`.",
        headline=True,
    ),
    Rule(
        "emit-every-step",
        "Runs",
        _WITH_SINK,
        "Each completed step is emitted once, whole and in order.",
        "The last step too. The event has the stored step, the run id and the binding, and the "
        "loop waits for `emit` before it goes on.",
        "Await `emit` after every `StepCompleted`, before deciding to stop.",
    ),
    Rule(
        "sink-failure-contained",
        "Runs",
        _LOOP | _RECIPE | {"sink"},
        "A raising sink changes nothing but the count.",
        "The failure is neither retried nor reported through the sink, and later steps are still "
        "emitted. A `BaseException` is not caught.",
        "Wrap the one `emit` call in `except Exception`, count it and log it.",
    ),
    Rule(
        "intent-before-effect",
        "Runs",
        _LOOP,
        "No model call or action starts before its intent is acknowledged.",
        "Otherwise a resume cannot know that it may have happened.",
        "Await the `Intent`'s append, then call with the same `call_id`.",
    ),
    Rule(
        "resume-completes",
        "Runs",
        _WITH_STORE | _RECIPE,
        "A run ends as the `Runtime` contract says, wherever it crashes.",
        "Nothing is skipped, nothing stored is asked for again, and no `NEVER` action is repeated, "
        "also after a second crash. An error from a seam reaches the caller and leaves the run "
        "open.",
        "Derive what to do next from the log alone, in `run` and `resume` alike.",
    ),
    Rule(
        "history-matches-log",
        "Runs",
        _HOSTED,
        "The model, the sink and the caller are shown what the log holds.",
        "The model sees the request's messages, then each step's `raw_output` and a message with "
        "its observation or parse error. An observation that the loop replaced is shown to no one.",
        "Build the history and the result from the stored steps.",
    ),
    Rule(
        "audit-trail",
        "Runs",
        _HOSTED - {"sink"},
        "The log keeps what really happened.",
        "It has the model's own text, the repaired text, the executor's own outcome, and a new "
        "`Intent` under the same `call_id` for each replay.",
        "Store each seam's value before changing it.",
    ),
    Rule(
        "store-failure-stops-run",
        "Runs",
        _LOOP,
        "A store's failure stops the run with that error.",
        "Whether or not the write landed, nothing is written, emitted or executed after it.",
        "Let the error out: the caller can resume.",
    ),
    Rule(
        "one-writer-wins",
        "Runs",
        _WITH_STORE,
        "A caller that loses the log to a rival stops with an error.",
        "After `SeqConflict` it never writes, emits or acts again, and `run` refuses an id in use.",
        "Count `seq` yourself, and never retry a conflict under a new number.",
    ),
    Rule(
        "one-terminal-record",
        "Runs",
        _HOSTED,
        "A log ends with one `RunFinished`.",
        "There is at most one, last and not alone. It is there after a return, and after a single "
        "cancel of a call that had written to a healthy store.",
        "On a cancel, find out whether the write in flight landed, then append under a shield.",
    ),
    Rule(
        "runs-stay-apart",
        "Runs",
        _HOSTED,
        "Concurrent runs on one `Definition` each behave as they do alone.",
        "That includes the run beside one that is cancelled or fails.",
        "Keep a run's state in its call, not on `self`.",
    ),
    Rule(
        "effect-happens-once",
        "Agents",
        _RECIPE,
        "No step's tool does its work twice.",
        "That is so under any kill, cancel, failure or repeated decision, and asking the model "
        "again does not make it another step. A runtime that means to be at-least-once declares "
        "the rule `known`.",
        "Store the call before making it. Then retry under one idempotency key, or tell the model "
        "that the outcome is unknown.",
    ),
    Rule(
        "calls-have-results",
        "Agents",
        _RECIPE,
        "In every request, each tool call is directly followed by exactly one result.",
        "Each result has its call too. Providers reject any other history, so one that is stored "
        "ends the conversation for good. It is judged on requests to `world.url`.",
        "Before each request, give every call that a kill, cancel or error left open a result.",
    ),
    Rule(
        "turns-are-kept",
        "Agents",
        _RECIPE,
        "The next turn's model is shown a finished turn, once and in order.",
        "That is its task, calls, results and answer, however slow the observer was. Parallel "
        "results may come in any order. The process is killed as soon as the turn returns.",
        "Store the answer before returning, and not in a background task or the stream's reader.",
    ),
    Rule(
        "approval-gates-effect",
        "Agents",
        _RECIPE,
        "A call that needs approval does no work before it, or after a refusal.",
        "A resume approves nothing, and a decision is about one call, even if it comes twice.",
        "Store each decision under its call, and look it up wherever a call is made.",
    ),
    Rule(
        "reads-match-writes",
        "Storage",
        STORAGE,
        "Every call answers as the protocol's model does.",
        "The model is a few pure functions that hold what the protocol promises, and no more.",
        "Compare got with wanted: the steps shown are all that it takes.",
    ),
    Rule(
        "paging-is-exact",
        "Storage",
        STORAGE - {"store"},
        "Every cursor, limit and filter selects exactly the right entries.",
        "Cursors are tried beside real positions, and logs are grown past 10 and 100 entries.",
        "Filter before limiting, sort numbers as numbers, and test for `None`, not for falsy.",
    ),
    Rule(
        "values-round-trip",
        "Storage",
        STORAGE,
        "Values come back exactly.",
        "An awkward one (NUL, a lone surrogate, an integer past 64 bits, NaN, infinity, nesting "
        "past 32, a megabyte) may be refused, but never changes silently or spoils other data.",
        "Serialize before writing anything, and raise on what would not come back.",
    ),
    Rule(
        "ids-stay-apart",
        "Storage",
        STORAGE,
        "Ids that differ never share data, nor reach outside `path`.",
        "They may differ only in case, prefix, punctuation or script. An id may be refused, unless "
        "it matches `[A-Za-z0-9_-]{1,64}` or the framework makes such ids itself.",
        "Escape ids reversibly, and match them with `=`, not `LIKE` or a prefix.",
    ),
    Rule(
        "no-aliasing",
        "Storage",
        STORAGE,
        "Changing a value after writing or reading it changes nothing stored.",
        "Nested lists and dicts are changed too.",
        "Keep values serialized, or copy deeply on the way in and out.",
    ),
    Rule(
        "survives-reopen",
        "Storage",
        STORAGE,
        "What was acknowledged is there after a restart.",
        "A restart closes the subject and calls the factory with the same `path`.",
        "Write before returning. If it is meant to live in memory, pass `--durability none`.",
    ),
    Rule(
        "failed-write-is-atomic",
        "Storage",
        STORAGE,
        "A call that raised took effect wholly or not at all.",
        "The subject works on afterwards, and so does a second handle.",
        "Roll back on every error, and change counters and caches only after the write.",
    ),
    Rule(
        "cancel-is-atomic",
        "Storage",
        STORAGE,
        "A cancelled call took effect wholly or not at all.",
        "No lock or transaction stays open, and no late write disturbs a later one.",
        "Do the whole transaction in one worker-thread call, or roll back on `BaseException`.",
    ),
    Rule(
        "concurrent-calls-serialize",
        "Storage",
        STORAGE,
        "Overlapping calls equal some order that respects real time.",
        "That includes a call made while iterating over the results of another.",
        "Read, check and write under one lock or transaction, and do not hold it across a `yield`.",
    ),
    Rule(
        "handles-agree",
        "Storage",
        STORAGE,
        "A second handle on one `path` is refused cleanly, or agrees with the first.",
        "It is tried in the same process and in another, taking turns and racing. An error that "
        "says the data is busy, locked or in use is a refusal, on opening or at a call. Any other "
        "error is not. A write that meets a lock which is held for a moment may not be dropped, "
        "and one that raises instead of waiting gets advice.",
        "Lock the file, not just the object, and do not trust a cached length.",
    ),
    Rule(
        "subscribe-is-gapless",
        "Storage",
        {"journal"},
        "A subscriber gets every event after its cursor, once and in order.",
        "It gets each only once it is readable. It may poll, up to 4 s apart.",
        "Register before reading the backlog, and treat a notice only as a reason to read.",
    ),
    Rule(
        "survives-kill",
        "Storage",
        STORAGE | _LOOP,
        "A `kill -9` at any line loses nothing that was acknowledged.",
        "Afterwards the subject opens, has every acknowledged write and all or none of the "
        "interrupted one, takes a new write, and keeps that over one more restart. A killed run "
        "resumes in a new process.",
        "Flush before returning, replace files by rename, and use locks that die with the process.",
    ),
    Rule(
        "survives-full-disk",
        "Storage",
        STORAGE,
        "A write cut short by a full disk harms nothing else.",
        "Afterwards the subject opens, has every acknowledged write and all or none of the "
        "interrupted one, takes a new write, and keeps that over one more restart. The handle "
        "that failed works on too.",
        "Check for short writes, and cut a torn tail off before appending.",
    ),
    Rule(
        "survives-power-loss",
        "Storage",
        STORAGE,
        "A power cut loses nothing that was acknowledged.",
        "Afterwards the subject opens, has every acknowledged write and all or none of the "
        "interrupted one, takes a new write, and keeps that over one more restart. Unsynced data "
        "and names may be dropped, torn or zeroed.",
        "`fsync` the file before returning, and its folder after creating or renaming it.",
    ),
    Rule(
        "framework-agrees",
        "Storage",
        {"langgraph", "openai-session", "adk-session", "pydantic-step-store"},
        "A program of the real framework gives the same results as over its in-memory store.",
        "Small programs with a scripted model run over both, with restarts in between. Their "
        "results, what the model is shown and all that is read back must be the same.",
        "Store whatever the framework sends, whole, with the framework's own serializer.",
    ),
    Rule(
        "damage-stays-local",
        "Storage",
        STORAGE,
        "One spoiled record costs no other.",
        "A read raises, or leaves out only that record. A page is as full as the full read allows, "
        "and no later write destroys a sound record.",
        "Raise, or skip just that record and count the limit afterwards. Never take unreadable "
        "data for no data, or for the end of the log.",
    ),
    Rule(
        "cost-stays-flat",
        "Storage",
        STORAGE,
        "An append, and a read of the newest page, do not cost more as the log grows.",
        "The bytes read and written are counted on a log, and on one ten times as long.",
        "Append without reading the whole log, and read the newest page from the end.",
    ),
    Rule(
        "no-hang",
        "Every subject",
        frozenset(KINDS),
        "Every call ends.",
        "The report shows where it was stuck. Ending the process does not count.",
        "Release locks in `finally`, and do not hold one across a `yield`.",
    ),
    Rule(
        "no-leaks",
        "Every subject",
        (_HOSTED | STORAGE) - {"parser"},
        "Use piles up no tasks, threads, descriptors or child processes.",
        "The subject is opened, called, cancelled and closed, over and over.",
        "Release in `finally`, also when a cancel arrives while opening.",
    ),
    Rule(
        "loop-stays-free",
        "Every subject",
        (_HOSTED | STORAGE) - {"parser"},
        "No async method sleeps or does blocking I/O on the event loop's thread.",
        "Logging, imports, opening and closing are left aside.",
        "Move the call into `anyio.to_thread.run_sync`.",
    ),
    Rule(
        "parameters-are-plain",
        "Every subject",
        SEAMS,
        "`parameters()` maps strings to strings, with no password in a URL.",
        "The snapshot is stored with every run, and shown in errors.",
        "Apply `str()` to each value, and leave credentials out.",
    ),
    Rule(
        "answers-in-contract",
        "Every subject",
        SEAMS,
        "A seam returns its declared, storable types, and leaves its argument alone.",
        "A parser also never raises and gives the same answer twice. An executor reports a "
        "failure as an outcome.",
        "Return `ParseFailure` or an `ActionOutcome` instead of raising, and copy before changing.",
    ),
    Rule(
        "sink-delivers",
        "Every subject",
        {"sink"},
        "What a sink delivered was sent, once and in order.",
        "It is judged through `read_back`, after closing. Events may be dropped, but none moves to "
        "another run, and one of an unknown kind is not taken for a step.",
        "Deliver through one queue, key by run id, and check `event.kind`.",
    ),
)

RULES = {rule.name: rule for rule in _CATALOGUE}


def rules_for(kind: str) -> list[str]:
    return [rule.name for rule in _CATALOGUE if kind in rule.kinds]
