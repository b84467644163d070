"""The junction tree algorithm, in the division-free form of Shafer and Shenoy."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ...core.display import render
from ...core.evidence import Evidence, Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Assignment, Marginals
from ...core.rows import BatchMarginals, check_impossible_option, read_rows
from ...core.text import Grid, Tabular, label, more
from ...core.variables import Name, Names
from ...errors import ImpossibleEvidenceError, TooLargeError
from ...runtime.jit import begin_query
from ...structure.clique_tree import CliqueTree, clique_tree
from ...structure.ordering import Order
from ..observing import observe
from .assignment import exact_map
from .batch import marginals_by_row
from .marginals import exact_marginals
from .planning import Goal, Plan, PlanOptions, make_plan
from .problem import as_written, simplify
from .tracing import traced_junction_tree

if TYPE_CHECKING:
    import networkx as nx

_WORTH_PRUNING = 2**20


class JunctionTree(Tabular):
    """Triangulate a model once, and then answer many queries on it. The options are those of `plan`.

    It keeps the model as it was when the tree was made.

    >>> tree = fg.JunctionTree(fg.examples.misconception(), order=["A", "C", "B", "D"])
    >>> tree.cliques, tree.separators
    ([('A', 'B', 'D'), ('B', 'C', 'D')], {(1, 0): ('B', 'D')})
    >>> round(tree.infer({"C": 0})["B"][1], 4)
    0.0594
    """

    def __init__(self, model: ModelLike, **options: Unpack[PlanOptions]) -> None:
        self._packed, _ = observe(model, None)
        self._asked = False
        self.plan = self._make_plan(options)
        self.plan._check()
        # A variable with one possible state costs nothing wherever it goes. Last, it widens no clique.
        settled = (self.plan.cards < self.plan.problem.tables.cards) & (self.plan.cards == 1)
        sequence = self.plan.sequence[np.argsort(settled[self.plan.sequence], kind="stable")]
        self._options: PlanOptions = {**options, "order": Order(sequence, 0.0)}
        self._sequence = sequence[sequence < len(self._packed.cards)]

    def _make_plan(self, options: PlanOptions) -> Plan:
        packed, nothing = observe(self._packed, None)
        goal = Goal(np.arange(len(packed.cards)))
        quick: PlanOptions = {**options, "max_work": min(_WORTH_PRUNING, options.get("max_work", np.inf))}
        try:
            plan = make_plan(as_written(packed, nothing), goal, **quick)  # the tree that a textbook would draw
            if plan.feasible:
                return plan
        except TooLargeError:
            pass
        try:
            return make_plan(simplify(packed, nothing), goal, **options)
        except ImpossibleEvidenceError:  # each query will say so
            return make_plan(as_written(packed, nothing), goal, **options)

    def _observe(self, evidence: Findings) -> tuple[Packed, Evidence]:
        if self._asked:  # the first query goes with the planning
            begin_query()
        self._asked = True
        return observe(self._packed, evidence)

    def infer(self, evidence: Findings = None, *, variables: Names = None, trace: bool = False) -> Marginals:
        """Return the exact marginals of all variables, or of those named, and log Z.

        >>> round(fg.JunctionTree(fg.examples.sprinkler()).infer({"W": 1})["R"][1], 4)
        0.7079
        """
        if trace:
            return traced_junction_tree(*self._observe(evidence), variables, False, self._options)
        return exact_marginals(*self._observe(evidence), variables, "junction tree", **self._options)

    def most_probable(self, evidence: Findings = None, *, trace: bool = False) -> Assignment:
        """Return an assignment of the highest weight.

        >>> dict(fg.JunctionTree(fg.examples.misconception()).most_probable())
        {'A': 0, 'B': 1, 'C': 1, 'D': 0}
        """
        if trace:
            return traced_junction_tree(*self._observe(evidence), None, True, self._options)
        return exact_map(*self._observe(evidence), "junction tree", **self._options)

    def infer_many(self, rows: Any, *, impossible: str = "raise") -> BatchMarginals:
        """Return the marginals and log Z for each row of a data frame, or each dict of a list.

        Rows may observe different variables; None or NaN is a missing value. A row whose evidence is
        impossible raises an error that gives its index, unless `impossible="mark"`.

        >>> tree = fg.JunctionTree(fg.examples.sprinkler())
        >>> tree.infer_many([{"W": 1}, {"W": 1, "S": 0, "R": 0}], impossible="mark").impossible
        [1]
        """
        check_impossible_option(impossible)
        checked = read_rows(self._observe(None)[0], rows)
        answers = marginals_by_row(self.plan, checked, self._options)
        return BatchMarginals(self._packed, checked, *answers, "junction tree", exact=True)._check(impossible)

    @cached_property
    def _tree(self) -> CliqueTree:
        return clique_tree(self._packed.scope_lists(), self._sequence.tolist())

    def _names(self, variables: Any) -> tuple[Name, ...]:
        return tuple(map(self._packed.variables.name, sorted(variables)))

    @property
    def order(self) -> tuple[Name, ...]:
        """The elimination order that triangulated the graph."""
        return tuple(map(self._packed.variables.name, self._sequence.tolist()))

    @cached_property
    def cliques(self) -> list[tuple[Name, ...]]:
        """The maximal cliques."""
        return [self._names(clique) for clique in self._tree.cliques]

    @cached_property
    def separators(self) -> dict[tuple[int, int], tuple[Name, ...]]:
        """The edges, as {(clique, its neighbour towards the root): the variables that they share}."""
        cliques = self._tree.cliques
        edges = [(i, parent) for i, parent in enumerate(self._tree.parent) if parent is not None]
        return {(i, j): self._names(set(cliques[i]) & set(cliques[j])) for i, j in edges}

    @property
    def width(self) -> int:
        """The size of the largest clique, less one."""
        return max(map(len, self._tree.cliques), default=1) - 1

    def to_networkx(self) -> "nx.Graph":
        """Return the tree, with cliques for nodes and a "separator" on each edge.

        >>> fg.JunctionTree(fg.examples.misconception()).to_networkx().number_of_edges()
        1
        """
        import networkx as nx

        graph = nx.Graph()
        graph.add_nodes_from(self.cliques)
        graph.add_edges_from(
            (self.cliques[i], self.cliques[j], {"separator": s}) for (i, j), s in self.separators.items()
        )
        return graph

    def _repr_html_(self) -> str:
        return render("model_html", self)

    def _grid(self, limit: int | None) -> Grid:
        def text(names: Any) -> str:
            return ", ".join(map(label, names))

        rows = [
            [
                f"C{i + 1}",
                text(self.cliques[i]),
                "" if j is None else f"C{j + 1}",
                "" if j is None else text(self.separators[i, j]),
            ]
            for i, j in enumerate(self._tree.parent[:limit])
        ]
        title = f"Junction tree of width {self.width}"
        return Grid(
            ["clique", "variables", "joined to", "separator"], rows, title, more(len(self.cliques), limit, "cliques")
        )
