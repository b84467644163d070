"""Separation and d-separation: reading independence off a graph, with the reason."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

from ..core.errors import ModelError
from ..core.text import Grid, Tabular, label, more
from ..core.variables import Name
from .graphs import Structure, read_groups, read_structure
from .statements import statement_of

if TYPE_CHECKING:
    import networkx as nx

Step = tuple[int, int, int]  # three variables in a row on a trail

# There can be exponentially many trails. Past these sizes, the display names the places that block them.
_MAX_TRAILS, _MAX_TRAIL_VARIABLES = 16, 100
_MAX_TRAIL_TEXT = 14
_X, _Y = -1, -2  # nodes that stand for all of x and all of y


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
    return Separation(_Trails(structure, x, y, given), "d-separation")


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
    return Separation(_Trails(structure.moralized(), x, y, given), rule)


class _Trails:
    """The trails from x to y, and the rules for what blocks them. An undirected graph has no colliders."""

    def __init__(self, structure: Structure, x: Any, y: Any, given: Any) -> None:
        self.structure = structure
        self.x, self.y, self.given = map(set, read_groups(structure.variables, x, y, given))
        self.skeleton = self._between(structure.graph.to_undirected(as_view=True))
        self.observed_below = self._observed_descendants() if structure.directed else {}

    def _between(self, skeleton: "nx.Graph") -> "nx.Graph":
        """Drop the variables that no trail visits. An extra edge from x to y makes each trail a cycle."""
        import networkx as nx

        end = dict.fromkeys(self.x, _X) | dict.fromkeys(self.y, _Y)
        closed = nx.Graph([(_X, _Y), *((end.get(a, a), end.get(b, b)) for a, b in skeleton.edges)])
        kept = next(part for part in nx.biconnected_components(closed) if {_X, _Y} <= part) | set(end)
        return nx.Graph([(a, b) for a, b in skeleton.edges if a in kept and b in kept])

    def _observed_descendants(self) -> dict[int, int]:
        """Map each variable that is observed, or has an observed descendant, to the nearest such one."""
        nearest = {v: v for v in sorted(self.given)}
        queue = deque(nearest)
        while queue:
            child = queue.popleft()
            for parent in self.structure.graph.predecessors(child):
                if parent not in nearest:
                    nearest[parent] = nearest[child]
                    queue.append(parent)
        return nearest

    def points(self, tail: int, head: int) -> bool:
        return self.structure.directed and self.structure.graph.has_edge(tail, head)

    def blocks(self, before: int, v: int, after: int) -> bool:
        if self.points(before, v) and self.points(after, v):
            return v not in self.observed_below
        return v in self.given

    def search(self) -> tuple[list[int] | None, dict[int, Step]]:
        """Return a shortest active trail or None, and the places where the search was blocked (Bayes ball).

        Where a trail may go next depends only on its last variable and on whether it came in along an arrow,
        so each variable is visited at most twice.
        """
        came_from: dict[tuple[int, bool], Any] = {
            (v, False): None for v in sorted(self.x) if v in self.skeleton
        }
        queue, obstacles = deque(came_from), dict[int, Step]()
        while queue:
            v, _ = state = queue.popleft()
            if v in self.y:
                return _backtrack(came_from, state), obstacles
            before = came_from[state] and came_from[state][0]
            for after in sorted(set(self.skeleton[v]) - {before}):
                reached = (after, self.points(v, after))
                if before is not None and self.blocks(before, v, after):
                    obstacles.setdefault(v, (before, v, after))
                elif reached not in came_from and after not in self.x:
                    came_from[reached] = state
                    queue.append(reached)
        return None, obstacles

    def __iter__(self) -> Iterator[list[int]]:
        """Yield every trail, shortest first. Each takes polynomial time to find."""
        import networkx as nx

        arcs = [(a, b) for a, b in self.skeleton.to_directed().edges if a not in self.y and b not in self.x]
        graph = nx.DiGraph([*arcs, *((_X, v) for v in self.x), *((v, _Y) for v in self.y)])
        if nx.has_path(graph, _X, _Y):
            yield from (path[1:-1] for path in nx.shortest_simple_paths(graph, _X, _Y))

    def name(self, v: int) -> str:
        return label(self.structure.variables.name(v))

    def text(self, trail: Sequence[int]) -> str:
        if len(trail) > _MAX_TRAIL_TEXT:
            return f"{self.text(trail[:5])} ({len(trail) - 10:,} more) {self.text(trail[-5:])}"
        links = ("→" if self.points(a, b) else "←" if self.points(b, a) else "-" for a, b in pairwise(trail))
        return self.name(trail[0]) + "".join(f" {link} {self.name(v)}" for link, v in zip(links, trail[1:]))

    def reason(self, before: int, v: int, after: int) -> str:
        """Say why this step is open, or why it is blocked."""
        seen = "observed" if v in self.given else "not observed"
        if not self.structure.directed:
            return seen
        kind = ("fork", "chain", "collider")[self.points(before, v) + self.points(after, v)]
        if kind != "collider" or v in self.given:
            return f"{kind}, {seen}"
        if v in self.observed_below:
            return f"collider, its descendant {self.name(self.observed_below[v])} is observed"
        return "collider, neither it nor a descendant is observed"


def _backtrack(came_from: dict[tuple[int, bool], Any], state: Any) -> list[int]:
    trail = []
    while state is not None:
        trail.append(state[0])
        state = came_from[state]
    return trail[::-1]


def _steps(trail: Sequence[int]) -> list[Step]:
    return list(zip(trail, trail[1:], trail[2:]))


class Separation(Tabular):
    """The answer of `d_separated` or `separated`. It is true or false in an `if`, and prints its reason.

    >>> answer = fg.d_separated(fg.examples.sprinkler(), "S", "R", given=["C", "W"])
    >>> bool(answer), answer.statement, answer.active_trail
    (False, S ⊥ R | C, W, ('S', 'W', 'R'))
    >>> dict(answer.trails())
    {('S', 'C', 'R'): ('C',), ('S', 'W', 'R'): ()}
    """

    def __init__(self, trails: _Trails, rule: str) -> None:
        self._trails, self._rule, self._names = trails, rule, trails.structure.names
        self._active, self._obstacles = trails.search()
        self.statement = statement_of(trails.structure.variables, trails.x, trails.y, trails.given)

    def __bool__(self) -> bool:
        return self._active is None

    @property
    def active_trail(self) -> tuple[Name, ...] | None:
        """A shortest trail that nothing blocks, or None if they are separated."""
        return None if self._active is None else self._names(self._active)

    @property
    def blockers(self) -> tuple[Name, ...]:
        """Variables such that every trail is blocked at one of them; empty if a trail is active."""
        return self._names(sorted(self._obstacles)) if self else ()

    def trails(self) -> Iterator[tuple[tuple[Name, ...], tuple[Name, ...]]]:
        """Yield each trail, shortest first, with the variables that block it. There may be very many."""
        for trail in self._trails:
            yield self._names(trail), self._names(step[1] for step in self._blocked_steps(trail))

    def _blocked_steps(self, trail: Sequence[int]) -> list[Step]:
        return [step for step in _steps(trail) if self._trails.blocks(*step)]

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
            return self._active_grid(_steps(self._active), title, limit)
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
            [
                self._trails.text(trail) if i == 0 else "",
                self._trails.name(step[1]),
                self._trails.reason(*step),
            ]
            for trail in trails
            for i, step in enumerate(self._blocked_steps(trail))
        ]
        return Grid(["trail", "blocked at", "because"], rows[:limit], title, more(len(rows), limit, "rows"))
