"""One equation between tables, with the arithmetic for each entry as a student would write it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice, product
from operator import mul
from typing import NamedTuple

from ...core.algebra import restricted
from ...core.factor import Factor
from ...core.text import exp_text, label, number
from ...core.variables import Name, State
from .notation import Math, Part, Probability, Sub, Text, joined, variable, variables
from .steps import SHOW_ALL, Step, StepTable, View

MAX_ENTRIES = 2**16  # in a table that the engine never made, such as a clique's, and that is made just for show
MAX_NUMBERS = 48  # in the working for one entry; nobody checks more by hand
MAX_SUMMED = 6  # variables listed under a Σ


class Term(NamedTuple):
    """A table, and how it reads in a formula. `table` is None if it is too large to make just for show."""

    math: Math
    scope: Sequence[Name]
    table: Factor | None
    scalable: bool = False  # a message, which `normalized` scales; the model's own factors stay as they are

    def shown(self, view: View) -> Factor | None:
        """Return the table in the view's convention."""
        if self.table is not None and self.scalable and view.normalized:
            return self.table.normalize()
        return self.table


def entry(factor: Factor, states: Mapping[Name, State] | None = None) -> str:
    """Return one number of a table as text, also where a float cannot hold it."""
    index = tuple(factor._states[name].index((states or {})[name]) for name in factor._axes())
    return (exp_text if factor._is_log else number)(float(factor._table[index]))


def probability(factor: Factor, states: Mapping[Name, State]) -> Probability:
    text = entry(factor, states)
    return Probability(text, float(text))


def assignments(states: Mapping[Name, Sequence[State]]) -> Iterator[dict[Name, State]]:
    """Yield the rows of a table, with the last variable running fastest."""
    return (dict(zip(states, row)) for row in product(*states.values()))


def states_of(*factors: Factor) -> dict[Name, Sequence[State]]:
    return {name: factor.states(name) for factor in factors for name in factor.scope}


def operator(base: str, over: Sequence[Name], kept: Sequence[Name] = ()) -> Math:
    """Return Σ or max over some variables. Many are written as ~kept, meaning all but those."""
    if not over:
        return Math()
    many = len(over) > MAX_SUMMED and 0 < len(kept) < len(over)
    return Math(Sub(base, Math("~{", variables(kept), "}") if many else variables(over)), " ")


def product_of(view: View, terms: Sequence[Term]) -> Math:
    return joined((term.math for term in terms), " ", view.list_limit) if terms else Math("1")


def equation(
    view: View, title: Text, left: Term, right: Sequence[Term], maximize: bool = False, share: Text = ""
) -> Step:
    """Show that `left` is the product of `right`, with the variables that it lacks summed or maximised out.

    `share` heads one more column, in which the numbers are scaled to sum to 1.
    """
    kept = set(left.scope)
    over = [name for name in dict.fromkeys(n for term in right for n in term.scope) if name not in kept]
    scaled = view.normalized and left.scalable
    sign = operator("max" if maximize else "Σ", over, left.scope)
    formula = Math(left.math, " ∝ " if scaled else " = ", Math(sign, product_of(view, right)))
    if left.table is None:
        return Step(title, f"This table is too large to show. {SHOW_ALL}", [formula])

    rows = list(islice(assignments(states_of(left.table)), view.row_limit))
    columns: list[tuple[Text, Sequence[Text]]] = [
        (variable(name), [label(row[name]) for row in rows]) for name in left.scope
    ]
    operands = _operands(view, right, over)
    if not scaled:
        columns.append(("value", [entry(left.table, row) for row in rows]))
    elif operands:  # the student's own total, from normalised inputs, is not one that the engine has
        columns.append(("value", [entry(_evaluate(operands, over, row, maximize)) for row in rows]))
    if scaled or share:
        normalised = left.table.normalize()
        columns.append((share or "normalised", [probability(normalised, row) for row in rows]))
    if operands:  # last, so that however long it is, it cannot push the answer out of sight
        columns.append(("working", [_working(operands, over, row, maximize) for row in rows]))
    header, cells = zip(*columns)
    table = view.table(header, zip(*cells), math.prod(left.table.shape), of_numbers=True)
    return Step(title, "", [formula], [table])


def _operands(view: View, terms: Sequence[Term], over: Sequence[Name]) -> list[Factor]:
    """Return the tables to write the working from, or none if it would be trivial or too long."""
    if len(terms) > MAX_NUMBERS or (len(terms) < 2 and not over):
        return []
    tables = [term.table for term in terms if term.table is not None]
    if len(tables) < len(terms):
        return []
    states = states_of(*tables)
    if len(tables) * math.prod(len(states[name]) for name in over) > MAX_NUMBERS:
        return []
    return [table for term in terms if (table := term.shown(view)) is not None]


def _working(operands: Sequence[Factor], over: Sequence[Name], row: Mapping[Name, State], maximize: bool) -> Math:
    states = states_of(*operands)
    products: list[Part] = [
        "·".join(entry(table, {**row, **rest}) for table in operands)
        for rest in assignments({name: states[name] for name in over})
    ]
    return Math("max(", joined(products), ")") if maximize and len(products) > 1 else joined(products, " + ")


def _evaluate(operands: Sequence[Factor], over: Sequence[Name], row: Mapping[Name, State], maximize: bool) -> Factor:
    table = reduce(mul, (restricted(table, row) for table in operands))
    return (table.max_out if maximize else table.sum_out)(*over)


def best_states(view: View, title: Text, terms: Sequence[Term], chosen: Mapping[Name, State]) -> Step:
    """Show one step of backtracking: the score of each candidate, with the engine's choice marked."""
    tables = [table for term in terms if (table := term.shown(view)) is not None]
    scores = reduce(mul, tables).transpose(*chosen) if len(tables) == len(terms) else None
    inputs = [term._replace(table=term.shown(view), scalable=False) for term in terms]
    step = equation(view, title, Term(Math(), list(chosen), scores), inputs)
    sign = operator("argmax", list(chosen))
    step.formulas = [Math(sign, product_of(view, terms), " ⇒ ", variables(chosen, chosen))]
    if scores is not None:
        rows = islice(enumerate(assignments(states_of(scores))), view.row_limit)
        step.tables = [step.tables[0]._replace(marked=next((i for i, row in rows if row == chosen), None))]
    return step


def factor_table(view: View, title: Text, factor: Factor) -> StepTable:
    """Lay out a given table compactly, with the last variable across the top if its states are few."""
    states = states_of(factor)
    across: list[dict[Name, State]] = [{}]
    if len(states) > 1 and factor.shape[-1] <= 6:
        across = list(assignments(dict([states.popitem()])))
    header: list[Text] = [*map(variable, states), *(variables(c, c) if c else "value" for c in across)]
    rows = (
        [*map(label, row.values()), *(entry(factor, row | column) for column in across)] for row in assignments(states)
    )
    return view.table(header, rows, math.prod(map(len, states.values())), title, of_numbers=True)
