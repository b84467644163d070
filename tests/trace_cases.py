"""Models and traces for the tests of what a trace holds, says and shows."""

import numpy as np

import fgraph as fg


def random_case(seed, loops):
    """A model with zeros, one-state and lone variables, constants and several parts, and possible evidence."""
    rng, g = np.random.default_rng(seed), fg.FactorGraph()
    names = [f"v{i}" for i in rng.permutation(rng.integers(1, 8))]
    cards = {name: int(rng.choice([1, 2, 2, 3])) for name in names}
    witness = {name: int(rng.integers(card)) for name, card in cards.items()}  # keeps Z above zero
    for name in names:
        g.add_variable(name, cards[name])
    part = {name: name for name in names}
    for _ in range(rng.integers(0, 12)):
        scope = [names[i] for i in rng.permutation(len(names))[: rng.choice([0, 1, 2, 2, 2, 3])]]
        if not loops:
            scope = list({part[name]: name for name in scope}.values())
            joined = {part[name] for name in scope}
            part = {name: scope[0] if old in joined else old for name, old in part.items()}
        shape = [cards[name] for name in scope]
        table = np.array(3 * rng.random(shape) * (rng.random(shape) > 0.2))
        table[tuple(witness[name] for name in scope)] += 0.5
        g.add_factor(scope, table)
    evidence = {}
    for name in names:
        if (kind := rng.random()) < 0.2:
            evidence[name] = witness[name]
        elif kind < 0.35:
            evidence[name] = fg.Likelihood(0.1 + rng.random(cards[name]))
    return g, evidence


AWKWARD = ["<b>", "</script>", "a_1", "50% & up", "$x", "{\\x^~#", "'\"--", "[*]"]


def awkward_traces(names=AWKWARD):
    """One trace of each kind, on a chain whose variables, states and factors all have these names."""
    g = fg.FactorGraph()
    for i, name in enumerate(names):
        g.add_variable(name, [name, names[i - 1]])
    for name, after in zip(names, names[1:]):
        g.add_factor([name, after], [[3, 1], [2, 4]], name=name)
    evidence = {names[0]: names[0], names[1]: fg.Likelihood([0.2, 0.7])}
    return [getattr(fg, method)(g, evidence, trace=True).trace for method in [*EXACT, "loopy_bp"]]


def chain(length, table=((2, 1), (1, 2))):
    g = fg.FactorGraph()
    x = g.add_variables("x", shape=(length,), states=2)
    g.add_factors([x[:-1], x[1:]], log=np.log(table))
    return g


EXACT = ["sum_product", "max_product", "variable_elimination", "infer", "most_probable"]
