"""The words that the world hands out, and how they are found again in what it is shown."""

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

STEPS_IN_A_TURN = 100  # the second turn's steps are 101, 102 and so on

_FIRST_TASK = "Look it up."
_TOKEN = re.compile(
    r"(call|result|answer)_(\d{1,6})([a-z]?)_([0-9a-f]{8})"
    r"|Look it up\.|Now look up item (\d{1,3})\."
)
_PIECE = re.compile(r"\\[nrt]|(\w+)")


@dataclass(frozen=True)
class Token:
    """A word that is made once, so wherever it turns up, it came from that call of the world."""

    kind: str  # "task", "call", "result" or "answer"
    step: int
    branch: str = ""  # tells the parallel calls of one step apart
    mint: str = field(default_factory=lambda: secrets.token_hex(4))

    @classmethod
    def task(cls, turn: int) -> Token:
        return cls("task", (turn - 1) * STEPS_IN_A_TURN, mint="")

    def result(self) -> Token:
        return Token("result", self.step, self.branch)

    @property
    def turn(self) -> int:
        return 1 + self.step // STEPS_IN_A_TURN

    @property
    def place(self) -> tuple[int, str]:
        """Which call of the script this is, however often the model was asked for it."""
        return self.step, self.branch

    @property
    def label(self) -> str:
        return f"{self.step % STEPS_IN_A_TURN}{self.branch}"

    @property
    def text(self) -> str:
        if self.kind == "task":
            return _FIRST_TASK if self.turn == 1 else f"Now look up item {self.turn}."
        return f"{self.kind}_{self.step}{self.branch}_{self.mint}"

    def __str__(self) -> str:
        numbered = self.kind in ("call", "result")
        name = f"{self.kind} {self.label}" if numbered else f"the {self.kind}"
        return name if self.turn == 1 else f"{name} of turn {self.turn}"


def tokens_in(text: str) -> tuple[Token, ...]:
    return tuple(
        Token(kind, int(step), branch, mint) if kind else Token.task(int(turn or 1))
        for kind, step, branch, mint, turn in _TOKEN.findall(text)
    )


def listed(tokens: Iterable[Token]) -> str:
    return ", ".join(map(str, dict.fromkeys(tokens))) or "no steps"


class Joiner:
    """Finds the tokens in a stream of events, including those that are split over several.

    An event may wrap its piece in anything, and other events may come between two pieces. That
    cannot make up a token, since most of one is random.
    """

    def __init__(self, known: Iterable[Token]) -> None:
        self._seen_up_to: dict[Token, set[int]] = {}  # the lengths that pieces so far add up to
        self.expect(known)

    def expect(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            self._seen_up_to.setdefault(token, set())

    def tokens_ending_in(self, event: str) -> tuple[Token, ...]:
        found = [token for token in tokens_in(event) if token.kind != "task"]
        pieces = set(_PIECE.findall(_TOKEN.sub(" ", event))) - {""}
        for token, lengths in self._seen_up_to.items():
            text = token.text
            if token in found:
                lengths.clear()
            elif any(piece.startswith(text[n:]) for n, piece in product(lengths, pieces)):
                found.append(token)
                lengths.clear()
            else:
                starts = product({0, *lengths}, pieces)
                lengths |= {n + len(piece) for n, piece in starts if text.startswith(piece, n)}
        return tuple(found)
