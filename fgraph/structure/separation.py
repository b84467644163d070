"""Separation and d-separation: reading independence off a graph, with the reason."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from ..core.text import Grid, more
from ..core.variables import Name
from ..errors import ModelError
from .graphs import Structure, read_groups, read_structure
from .statements import Statement, Verdict, statement_of
from .trails import Step, Trails, steps_of

# There can be exponentially many trails. Past these sizes, the display names the places that block them.
_MAX_TRAILS, _MAX_TRAIL_VARIABLES = 16, 100


def d_separated(model: Any, x: Any, y: Any, given: Any = ()) -> "Separation":
    """Decide whether `given` blocks every trail from `x` to `y` in a Bayesian network or directed graph.

    Each of the three is a variable or a list of them. A chain or a fork blocks a trail if it is observed. A
    collider blocks it unless it, or one of its descendants, is observed. One search of the graph decides.

    >>> fg.d_separated(fg.examples.student(), "D", "S")
    D ⊥ S holds by d-separation: every trail is blocked
    trail          blocked at  because
    -------------  ----------  -------------------------------------------------
    D → G ← I → S  G           collider, neither it nor a descendant is observed
    >>> fg.d_separated(fg.examples.student(), "D", "S", given="L")
    D ⊥ S | L does not follow by d-separation: the trail D → G ← I → S is active
    step       open because
    ---------  --------------------------------------
    D → G ← I  collider, its descendant L is observed
    G ← I → S  fork, not observed
    """
    structure = read_structure(model)
    if not structure.directed:
        raise ModelError("d-separation needs a Bayesian network or a directed graph; use separated")
    groups = read_groups(structure.variables, x, y, given)
    return Separation(not _bayes_ball(structure, *groups), structure, groups, "d-separation")


def separated(model: Any, x: Any, y: Any, given: Any = ()) -> "Separation":
    """Decide whether every trail from `x` to `y` in an undirected graph passes through `given`.

    A directed graph is moralised first, which loses some of the independences that `d_separated` finds.

    >>> fg.separated(fg.examples.misconception(), "A", "C", given=["B", "D"])
    A ⊥ C | B, D holds by separation: every trail is blocked
    trail      blocked at  because
    ---------  ----------  --------
    A - B - C  B           observed
    A - D - C  D           observed
    """
    structure = read_structure(model)
    rule = "separation in the moral graph" if structure.directed else "separation"
    groups = read_groups(structure.variables, x, y, given)
    return Separation(not _connected(structure.moral, *groups), structure.moral, groups, rule)


def _bayes_ball(graph: Structure, x: set[int], y: set[int], given: set[int]) -> bool:
    """Say whether a ball that starts at x can reach y (Shachter, 1998).

    It passes through a variable that is not observed, but cannot turn upwards there. An observed one stops it,
    unless it comes from a parent: then it bounces back to all the parents, which is how a collider opens.
    """
    parents, children = graph.parents, graph.children
    rising, falling = list(x), list[int]()  # visits still to make, coming from a child or from a parent
    sent_up, sent_down = set[int](), set[int]()
    while rising or falling:
        from_child = bool(rising)
        v = rising.pop() if from_child else falling.pop()
        if v in y:
            return True
        observed = v in given
        if observed != from_child and v not in sent_up:
            sent_up.add(v)
            rising += parents[v]
        if not observed and v not in sent_down:
            sent_down.add(v)
            falling += children[v]
    return False


def _connected(graph: Structure, x: set[int], y: set[int], given: set[int]) -> bool:
    """Say whether a path leads from x to y without touching `given`."""
    front, closed = x, x | given
    while front and not front & y:
        front = {u for v in front for u in graph.neighbours[v]} - closed
        closed |= front
    return bool(front)


class Separation(Verdict):
    """The answer of `d_separated` or `separated`. It is true or false in an `if`, and prints its reason.

    >>> answer = fg.d_separated(fg.examples.sprinkler(), "S", "R", given=["C", "W"])
    >>> bool(answer), answer.statement, answer.active_trail
    (False, S ⊥ R | C, W, ('S', 'W', 'R'))
    >>> dict(answer.trails())
    {('S', 'C', 'R'): ('C',), ('S', 'W', 'R'): ()}
    """

    def __init__(self, holds: bool, structure: Structure, groups: list[set[int]], rule: str) -> None:
        self._holds, self._rule, self._structure, self._groups = holds, rule, structure, groups
        self._trails = Trails(structure, *groups)  # searched only if the reason is wanted

    def __bool__(self) -> bool:
        return self._holds

    @cached_property
    def statement(self) -> Statement:
        """The independence that was asked about."""
        return statement_of(self._structure.variables, *self._groups)

    @property
    def active_trail(self) -> tuple[Name, ...] | None:
        """A shortest trail that nothing blocks, or None if they are separated."""
        return None if self._active is None else self._structure.names(self._active)

    @property
    def blockers(self) -> tuple[Name, ...]:
        """Variables such that every trail is blocked at one of them; empty if a trail is active."""
        return self._structure.names(sorted(self._obstacles)) if self else ()

    def trails(self) -> Iterator[tuple[tuple[Name, ...], tuple[Name, ...]]]:
        """Yield each trail, shortest first, with the variables that block it. There may be very many.

        >>> next(fg.d_separated(fg.examples.burglary(), "B", "E").trails())
        (('B', 'A', 'E'), ('A',))
        """
        names = self._structure.names
        for trail in self._trails:
            yield names(trail), names(step[1] for step in self._trails.blocked_steps(trail))

    @cached_property
    def _active(self) -> list[int] | None:
        return None if self else self._trails.shortest_active()

    @cached_property
    def _obstacles(self) -> dict[int, Step]:
        return self._trails.obstacles()

    @cached_property
    def _few_trails(self) -> list[list[int]] | None:
        """All the trails, or None if they are too many or too long to show."""
        if len(self._trails.skeleton) > _MAX_TRAIL_VARIABLES:
            return None
        first = list(islice(self._trails, _MAX_TRAILS + 1))
        return sorted(first, key=lambda trail: (len(trail), trail)) if len(first) <= _MAX_TRAILS else None

    def _grid(self, limit: int | None) -> Grid:
        if self._active is not None:
            title = f"{self.statement} does not follow by {self._rule}: "
            title += f"the trail {self._trails.text(self._active)} is active"
            return self._active_grid(steps_of(self._active), title, limit)
        title = f"{self.statement} holds by {self._rule}: "
        if not self._obstacles:
            return Grid([], [], title + "no trail joins them")
        if self._few_trails is None:
            return self._obstacle_grid(title + "every trail is blocked at one of these variables", limit)
        return self._trail_grid(self._few_trails, title + "every trail is blocked", limit)

    def _active_grid(self, steps: list[Step], title: str, limit: int | None) -> Grid:
        rows = [[self._trails.text(step), self._trails.reason(*step)] for step in steps[:limit]]
        return Grid(["step", "open because"] if steps else [], rows, title, more(len(steps), limit, "steps"))

    def _obstacle_grid(self, title: str, limit: int | None) -> Grid:
        rows = [
            [self._trails.name(v), self._trails.text(step), self._trails.reason(*step)]
            for v, step in sorted(self._obstacles.items())[:limit]
        ]
        note = more(len(self._obstacles), limit, "variables")
        return Grid(["blocked at", "as in", "because"], rows, title, note)

    def _trail_grid(self, trails: list[list[int]], title: str, limit: int | None) -> Grid:
        rows = [
            [self._trails.text(trail) if i == 0 else "", self._trails.name(step[1]), self._trails.reason(*step)]
            for trail in trails
            for i, step in enumerate(self._trails.blocked_steps(trail))
        ]
        return Grid(["trail", "blocked at", "because"], rows[:limit], title, more(len(rows), limit, "rows"))
