"""The settings of a scripted run, and the ways to change them before a resume."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from conformance.seams import Message, ReplayPolicy, RunRequest

SEAM_NAMES = ("model", "parser", "executor", "store", "sink")
MESSAGES = (Message(role="system", content="be brief"), Message(role="user", content="go"))

_GROUPS = (*SEAM_NAMES, "model_binding")
# The same keys in every group, so that a snapshot without prefixes loses some.
_START = {f"{group}.{key}": v for group in _GROUPS for key, v in (("kit", "v1"), ("blank", ""))}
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
    "swap values": {"model.kit": "", "model.blank": "v1"},
    "several": {"model.kit": "v2", "store.new": "1", "sink.kit": None, "parser.kit": "v3"},
    "drop the sink": {"sink.kit": None, "sink.blank": None},
}
_MESSAGES = {
    "edit first message": (replace(MESSAGES[0], content="be brisk"), MESSAGES[1]),
    "edit last message": (MESSAGES[0], replace(MESSAGES[1], content="no")),
    "change a role": (replace(MESSAGES[0], role="user"), MESSAGES[1]),
    "reorder messages": MESSAGES[::-1],
    "add a message": (*MESSAGES, MESSAGES[1]),
}
CHANGES = (*_EDITS, *_MESSAGES, "raise max_steps", "lower max_steps", "change replay")

Differences = dict[str, tuple[str | None, str | None] | None]


@dataclass(frozen=True)
class Settings:
    run_id: str
    max_steps: int = 9
    replay: ReplayPolicy = ReplayPolicy.NEVER
    has_sink: bool = True
    messages: tuple[Message, ...] = MESSAGES
    values: Mapping[str, str] = field(default_factory=_START.copy)

    def group(self, name: str) -> dict[str, str]:
        pairs = ((*key.split(".", 1), value) for key, value in self.values.items())
        own = {key: value for group, key, value in pairs if group == name}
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

    def changed(self, change: str | None) -> "Settings":
        """With no change, the keys still come in another order, which must not matter."""
        values = dict(reversed(list(self.values.items()))) | _EDITS.get(change or "", {})
        other = ReplayPolicy.SAFE if self.replay == ReplayPolicy.NEVER else ReplayPolicy.NEVER
        return Settings(
            self.run_id,
            self.max_steps + (change == "raise max_steps") - (change == "lower max_steps"),
            other if change == "change replay" else self.replay,
            self.has_sink and change != "drop the sink",
            _MESSAGES.get(change or "", self.messages),
            {key: value for key, value in values.items() if value is not None},
        )

    def differences(self, now: "Settings") -> Differences:
        """Key to (stored, current), or to `None` where the runtime chooses the text."""
        old, new = self.snapshot(), now.snapshot()
        found: Differences = {
            key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
        }
        request = ("max_steps", "replay", "messages")
        return found | {
            f"request.{n}": None for n in request if getattr(self, n) != getattr(now, n)
        }
