"""What a model may say, and what it is told when it is wrong. Most of this needs no subject."""

import enum
import itertools
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, NewType, NotRequired, TypedDict
from uuid import UUID

import pydantic
import pytest
from hypothesis import strategies as st

import conformance
from conformance.core.scenario import is_safe_id, step
from conformance.core.tracebacks import Raised
from conformance.protocols.like.answers import flatten, parts
from conformance.protocols.like.arguments import build
from conformance.protocols.like.spec import LikeSpec
from conformance.seams import Json
from conformance.stores.plans import plan_step, variations
from conformance.stores.spec import Serials
from conformance.stores.states import UNKNOWN, PossibleStates, Seen
from tests.like.protocols import Documents, Jobs, Outbox

Id = NewType("Id", str)


class Play:
    """Gives the checker answers that are written by hand."""

    def __init__(self, model):
        self.spec = LikeSpec.before_opening(model, False)
        self.possible, self.serials = PossibleStates(self.spec), Serials()

    def plan(self, method, **args):
        made = step(f"{method}()", **args)
        return [each.call for each in plan_step(self.spec, self.state, made, self.serials)]

    @property
    def state(self):
        return self.possible.states[0]

    def allows(self, method, answer, **args):
        return self.possible.admit(Seen(self.plan(method, **args)[0], answer))


def test_a_new_type_waits_until_one_has_been_returned():
    play = Play(Jobs)
    assert play.plan("get") == []

    assert play.allows("add", 17)

    assert play.spec.describe(play.plan("get")[0]) == "get(job=17)"


def test_a_chosen_value_stays_what_it_was_and_keys_differ():
    play = Play(Jobs)
    assert play.allows("add", 1)
    assert not play.allows("add", 1)
    assert not play.allows("waiting", [2])
    assert play.allows("waiting", [1])


def test_a_later_read_may_be_the_first_to_show_a_chosen_value():
    play = Play(Jobs)
    assert play.allows("add", UNKNOWN)
    assert play.allows("waiting", [5])
    assert not play.allows("waiting", [6])
    assert play.allows("remove", True)


def test_a_freed_id_may_be_given_out_again():
    play = Play(Jobs)
    assert play.allows("add", 1)
    stale = play.plan("remove")[0]
    assert play.allows("remove", True)
    assert play.allows("add", 1)

    assert not play.possible.admit(Seen(stale, False))
    assert play.possible.admit(Seen(stale, True))


@pytest.mark.parametrize(("claimed", "is_right"), [(1, True), (2, True), (3, False), (None, False)])
def test_one_of_allows_each_and_no_other(claimed, is_right):
    play = Play(Jobs)
    assert play.allows("add", 1)
    assert play.allows("add", 2)
    assert play.allows("claim", claimed) == is_right


def test_any_order_leaves_only_the_order_open_and_true_is_not_one():
    play = Play(Documents)
    assert not play.allows("put", True)
    assert play.allows("put", 1)
    assert play.allows("put", 1, key="ab")
    assert play.allows("keys", ["ab", "a"])
    assert not play.allows("keys", ["a", "a"])


def test_the_models_exception_is_met_by_a_subclass_alone():
    class Empty(IndexError):
        pass

    play = Play(Outbox)
    assert play.allows("pop", Raised.of(Empty()))
    assert not play.allows("pop", Raised.of(LookupError()))
    assert not play.allows("pop", None)


def test_a_plain_annotation_takes_a_chosen_id_if_the_model_looks_it_up():
    class Notes(dict):
        def add(self, text: str) -> int:
            self[note := conformance.chosen()] = text
            return note

        def read(self, note: int) -> str:
            return self[note]

    play = Play(Notes)
    assert play.allows("add", 1)
    assert play.spec.describe(play.plan("read")[0]) == "read(note=1)"
    assert not play.allows("read", Raised.of(KeyError()))


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Options(TypedDict):
    mode: Literal["r", "w"]
    note: NotRequired[str | None]


class Item(pydantic.BaseModel):
    name: Annotated[str, pydantic.Field(min_length=3)]
    size: int = pydantic.Field(1, ge=1, le=9)
    children: list[Item] = []


class Row(pydantic.BaseModel):
    id: Id
    item: Item


@dataclass
class Everything:
    colour: Colour
    options: Options
    when: datetime
    owner: UUID
    tags: set[str]
    pair: tuple[bytes, float]
    data: Json


class Rich:
    def __init__(self):
        self.rows = {}

    def add(self, item: Item, more: Everything, /, *labels: str, folder: str = "in") -> Row:
        row = Row.model_construct(id=conformance.chosen(), item=item)
        self.rows[row.id] = row, more, labels, folder
        return row

    def get(self, rows: list[Id]) -> list[tuple]:
        return [self.rows[each] for each in rows]


def test_arguments_of_every_sort_are_drawn_and_none_leaves_its_folder():
    play, seen = Play(Rich), set()
    hostile = [{"/etc": ["~/x", "a/../../b"]}]
    steps = [*variations(play.spec.op("add()")), step("add()", value=hostile, key="/a")]

    for each in steps:
        (planned,) = plan_step(play.spec, play.state, each, play.serials)
        arguments = build(dict(planned.call.args), lambda given: given)
        assert isinstance(arguments["item"], Item)
        texts = [part for part in parts(flatten(arguments)) if isinstance(part, str) and part]
        assert all(map(is_safe_id, texts)), texts
        seen |= {arguments["more"].colour, "folder" in arguments, *arguments["more"].options}

    assert seen == {*Colour, True, False, "mode", "note"}


def test_a_chosen_value_inside_a_pydantic_model_is_passed_back():
    play = Play(Rich)
    (add,) = play.plan("add")
    row = Row(id="r1", item=build(add.args["item"], None))

    assert play.possible.admit(Seen(add, flatten(row)))
    assert play.spec.describe(play.plan("get")[0]) == "get(rows=['r1', 'r1'])"


class Base:
    def __init__(self):
        self.rows = []

    def add(self, text: str) -> None:
        self.rows.append(text)

    def all(self) -> list[str]:
        return self.rows


class Unannotated(Base):
    def add(self, text): ...


class Unresolved(Base):
    def add(self, text: Missing): ...  # noqa: F821


class NoStrategy(Base):
    def add(self, text: Annotated[str, st.nothing()]): ...


class Clocked(Base):
    def all(self) -> int:
        return time.perf_counter_ns()


class Locked(Base):
    def __init__(self):
        self.rows, self.lock, self.ids = [], threading.Lock(), itertools.count()


class Misspelt(Base):
    def all(self) -> list[str]:
        return self.row


class Sorting(Base):
    def all(self) -> list[str]:
        return sorted([conformance.chosen(), conformance.chosen()])


class Validating(Base):
    def all(self) -> Row:
        return Row(id=conformance.chosen(), item=Item(name="abc"))


class Needy(Base):
    def __init__(self, size): ...


class Larger(Base):
    def count(self) -> int:
        return len(self.rows)


class Renamed(Base):
    def add(self, line: str) -> None:
        self.rows.append(line)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Unannotated, r"`text` of Unannotated.add\(\) has no annotation"),
        (Unresolved, r"Unresolved.add\(\) cannot be resolved \(name 'Missing'"),
        (NoStrategy, r"`text` of NoStrategy.add\(\).*Annotated\[T, strategy\]"),
        (Clocked, r"not deterministic: after the same calls all\(\).*chosen\(\)"),
        (Locked, "Locked cannot be deep-copied"),
        (Misspelt, r"(?s)Misspelt.all\(\) raised AttributeError.*bug in the model"),
        (Sorting, "cannot be sorted"),
        (Validating, "model_construct"),
        (Needy, "takes no arguments"),
        (Larger, r"Base lacks count\(\).*`count = None`"),
        (Renamed, r"Base.add\(\) cannot be called as Renamed.add\(\) is"),
        (Base(), "pass the class itself"),
    ],
)
def test_a_mistake_in_the_model_is_named_with_its_fix(model, message):
    with pytest.raises(conformance.UsageError, match=message):
        conformance.check(lambda path: Base(), like=model, durability="none")


def test_a_method_can_be_left_out_and_a_call_can_be_senseless():
    class Smaller(Larger):
        count = None

        def all(self) -> list[str]:
            conformance.assume(self.rows)
            return self.rows

    play = Play(Smaller)
    assert [op.name for op in play.spec.ops] == ["add()", "all()"]
    assert play.plan("all") == []


def test_a_read_is_no_write_though_a_copy_of_a_set_has_another_order():
    class Tags:
        def __init__(self):
            self.tags = {7, 15}  # they collide, so each copy has the other one first
            self.count = 0

        def add(self, text: str) -> None:
            self.count += 1

        def all(self) -> list[int]:
            return conformance.any_order(self.tags)

    play = Play(Tags)
    (after, _), *_ = play.spec.outcomes(play.state, play.plan("all")[0])

    assert after == play.state
    assert not play.spec.op("all()").writes


def test_two_methods_may_give_one_name_different_options():
    class Levels(Base):
        def add(self, level: Literal[1, 2]) -> None:
            self.rows.append(level)

        def count(self, level: Literal["1", "2"]) -> int:
            return sum(level.startswith(str(each)) for each in self.rows)

    play = Play(Levels)
    assert play.allows("add", None)

    assert "count(level='1')" in map(play.spec.describe, play.spec.looks(play.state, "a"))


def test_a_member_of_a_text_enum_stays_a_member():
    colour = enum.StrEnum("Colour", "red blue")

    class Paints(Base):
        def add(self, text: colour) -> None:
            self.rows.append(text.value)

    assert Play(Paints).plan("add")[0].args["text"] is colour.red


def test_a_text_with_limits_gets_awkward_values_that_fit():
    class Notes(Base):
        def add(self, text: Annotated[str, pydantic.Field(min_length=1, max_length=50)]) -> None:
            self.rows.append(text)

    play = Play(Notes)
    values = ("spaces", "empty-text", "past-8k")
    spaces, empty, long = (play.plan("add", value=each)[0].args["text"] for each in values)

    assert (spaces, len(empty), len(long)) == ("  two\t words \n", 1, 50)
