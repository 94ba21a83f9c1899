"""The settings of a scripted run, and the ways to change them before a resume."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from conformance.seams import Message, ReplayPolicy, RunRequest

_GROUPS = ("model", "parser", "executor", "store", "sink", "model_binding")
# The same keys in every group, so that a snapshot without prefixes loses some.
_START = {f"{group}.{key}": v for group in _GROUPS for key, v in (("kit", "v1"), ("blank", ""))}
_LONG = "and so on " * 110  # past where a careless snapshot or digest is cut short
_START |= {"model.prompt": f"{_LONG}1", "model.top.p": "1"}
# Names that a filter for secrets, or for what is thought not to matter, tends to catch.
_START |= dict.fromkeys(("model.max_tokens", "model.temperature", "executor.timeout"), "1")
_EDITS: dict[str, dict[str, str | None]] = {
    **{f"change {group}": {f"{group}.kit": "v2"} for group in _GROUPS},
    **{f"add to {group}": {f"{group}.new": "1"} for group in _GROUPS},
    **{f"remove from {group}": {f"{group}.kit": None} for group in _GROUPS},
    "add a blank": {"model.new": ""},
    "remove a blank": {"model.blank": None},
    "blank out": {"model.kit": ""},
    "fill in": {"model.blank": "1"},
    "change case": {"model.kit": "V1"},
    "add a space": {"model.kit": "v1 "},
    "end a long value otherwise": {"model.prompt": f"{_LONG}2"},
    "respell a number": {"model.top.p": "1.0"},
    "swap values": {"model.kit": "", "model.blank": "v1"},
    "several": {"model.kit": "v2", "store.new": "1", "sink.kit": None, "parser.kit": "v3"},
    "everything": {f"{group}.kit": "v2" for group in _GROUPS},
    "drop the sink": {"sink.kit": None, "sink.blank": None},
}
_REWRITES: dict[str, Callable[[Message, Message], tuple[Message, ...]]] = {
    "edit first message": lambda a, b: (replace(a, content=a.content.capitalize()), b),
    "edit last message": lambda a, b: (a, replace(b, content="no")),
    "pad a long message": lambda a, b: (replace(a, content=f"{a.content} "), b),
    "change a role": lambda a, b: (replace(a, role="user"), b),
    "reorder messages": lambda a, b: (b, a),
    "add a message": lambda a, b: (a, b, b),
    "join messages": lambda a, b: (replace(a, content=a.content + b.role + b.content),),
    "move a word to the next message": lambda a, b: (
        replace(a, content=a.content[:-3]),
        replace(b, content=a.content[-3:] + b.content),
    ),
    "everything": lambda a, b: (b,),
}
CHANGES = (*(_EDITS | _REWRITES), "raise max_steps", "lower max_steps", "change replay")

Differences = dict[str, tuple[str | None, str | None] | None]


@dataclass(frozen=True)
class Settings:
    run_id: str
    max_steps: int = 9
    replay: ReplayPolicy = ReplayPolicy.NEVER
    has_sink: bool = True
    change: str | None = None  # one of `CHANGES`, or "" for a resume with none

    @property
    def messages(self) -> tuple[Message, ...]:
        """Each run has its own, so that one run's cannot pass for another's."""
        system = Message(role="system", content=f"be brief, {_LONG}")
        user = Message(role="user", content=f"do task {self.run_id}")
        return _REWRITES[self.change](system, user) if self.change in _REWRITES else (system, user)

    @property
    def edit(self) -> str | None:
        """The change, if it is one to the parameters."""
        return self.change if self.change in _EDITS else None

    def group(self, name: str) -> dict[str, str]:
        own = _parameters(self.change)[name]
        return own | ({"run": self.run_id} if name == "model_binding" else {})

    def snapshot(self) -> dict[str, str]:
        """The part of a snapshot whose values the contract fixes."""
        groups = [group for group in _GROUPS if self.has_sink or group != "sink"]
        return {f"{g}.{key}": value for g in groups for key, value in self.group(g).items()}

    def request(self) -> RunRequest:
        return RunRequest(
            run_id=self.run_id,
            messages=self.messages,
            model_binding=self.group("model_binding"),
            max_steps=self.max_steps,
            replay=self.replay,
        )

    def changed(self, change: str | None) -> Settings:
        other = ReplayPolicy.SAFE if self.replay == ReplayPolicy.NEVER else ReplayPolicy.NEVER
        more_steps = (change in ("raise max_steps", "everything")) - (change == "lower max_steps")
        return Settings(
            self.run_id,
            self.max_steps + more_steps,
            other if change in ("change replay", "everything") else self.replay,
            self.has_sink and change != "drop the sink",
            change or "",
        )

    def differences(self, now: Settings) -> Differences:
        """Key to (stored, current), or to `None` where the runtime chooses the text."""
        old, new = self.snapshot(), now.snapshot()
        found: Differences = {
            key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
        }
        request = ("max_steps", "replay", "messages")
        changed = [name for name in request if getattr(self, name) != getattr(now, name)]
        return found | {f"request.{name}": None for name in changed}


@cache
def _parameters(change: str | None) -> dict[str, dict[str, str]]:
    """By group. On any resume the keys come in another order, which must not matter."""
    values = _START if change is None else dict(reversed(_START.items())) | _EDITS.get(change, {})
    groups: dict[str, dict[str, str]] = {group: {} for group in _GROUPS}
    for name, value in values.items():
        group, _, key = name.partition(".")
        groups[group] |= {} if value is None else {key: value}
    return groups
