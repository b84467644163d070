"""What a trace becomes before it is written out: sections of steps, with no markup in them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Literal, NamedTuple

from ...core.text import more
from ...errors import OptionError
from ..parts import Bar, Key, Scene
from .notation import Math, Sub, Text

Mark = Literal["lit", "near", "done", "faded", "hidden"]
Link = tuple[Hashable, Hashable]


class StepTable(NamedTuple):
    """Rows of cells. The one numbered `marked` stands out."""

    header: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    title: Text = ""
    note: str = ""
    marked: int | None = None


@dataclass(eq=False)
class Diagram:
    """A graph that several steps share. It is laid out only by a writer that draws it."""

    draw: Callable[[], Scene]
    links: Sequence[Link] = ()
    keys: Mapping[Hashable, Key] = field(default_factory=dict)  # in the scene, where it is not the node itself
    between: Mapping[Link, Key] = field(default_factory=dict)  # a node that sits on an edge, as a separator does
    symbols: Mapping[Any, Sub] = field(default_factory=dict)  # labels to typeset; a scene has only plain text

    @cached_property
    def scene(self) -> Scene:
        return self.draw()

    def key(self, node: Hashable) -> Key:
        return self.keys.get(node, node)

    def path(self, source: Hashable, target: Hashable) -> list[Key]:
        """Return the nodes of the scene that a link goes through."""
        middle = [self.between[link] for link in ((source, target), (target, source)) if link in self.between]
        return [self.key(source), *middle, self.key(target)]


class Light(NamedTuple):
    """How a diagram looks during one step. An edge may be named from either end."""

    diagram: Diagram
    nodes: Mapping[Hashable, Mark] = {}
    edges: Mapping[Link, Mark] = {}
    arrows: Sequence[Link] = ()  # messages, each from its source to its target
    bars: Mapping[Hashable, Sequence[Bar]] = {}  # new heights for the bars that the diagram has
    in_print: bool = False  # on paper, only a few steps are worth a picture


@dataclass
class Step:
    """One slide."""

    title: Text
    text: Text = ""
    formulas: Sequence[Math] = ()
    tables: Sequence[StepTable] = ()
    light: Light | None = None


@dataclass
class Lesson:
    """A whole trace, as {the heading of a section: its steps}."""

    title: str
    subtitle: Text
    sections: dict[str, list[Step]]

    def __post_init__(self) -> None:
        self.sections = {heading: steps for heading, steps in self.sections.items() if steps}


@dataclass(frozen=True)
class View:
    """How much to show, and in which convention. With `full`, the limits do not apply."""

    normalized: bool = False
    full: bool = False
    max_steps: int = 40
    max_rows: int = 32

    def __post_init__(self) -> None:
        for option in ("max_steps", "max_rows"):
            if not isinstance(value := getattr(self, option), Integral) or value < 1:
                raise OptionError(f"{option} must be a whole number from 1 up, not {value!r}")

    @property
    def row_limit(self) -> int | None:
        """The most rows in a table of numbers."""
        return None if self.full else self.max_rows

    @property
    def list_limit(self) -> int | None:
        """The most items in a list or an overview. There are few of those, so they may be longer."""
        return None if self.full else max(self.max_rows, 40)

    @property
    def step_limit(self) -> int | None:
        """The most steps of one kind."""
        return None if self.full else self.max_steps

    def steps(self, count: int, make: Callable[[int], Step], things: str) -> list[Step]:
        """Make steps 0 to count - 1. Of too many, keep the start and the end, and say what is missing."""
        if self.full or count <= self.max_steps:
            return [make(i) for i in range(count)]
        tail = self.max_steps // 4
        head = self.max_steps - tail
        gap = Step(f"{count - self.max_steps:,} {things} are left out here", SHOW_ALL)
        return [*map(make, range(head)), gap, *map(make, range(count - tail, count))]

    def table(
        self,
        header: Sequence[Text],
        rows: Iterable[Sequence[Text]],
        count: int | None,
        title: Text = "",
        of_numbers: bool = False,
    ) -> StepTable:
        """Take the first of `count` rows; None if counting them would be slow. The rest are never made."""
        rows, limit = iter(rows), self.row_limit if of_numbers else self.list_limit
        shown = list(islice(rows, limit))
        if count is None:
            note = "" if next(rows, None) is None else "... and more rows"
        else:
            note = more(count, limit, "row" if count - 1 == limit else "rows")
        return StepTable(header, shown, title, note and f"{note} (full=True)")


SHOW_ALL = "Use full=True, or --full in the shell, to see everything."


def counted(count: int, thing: str, things: str = "") -> str:
    """Return "1 clique" or "2 cliques"."""
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"
