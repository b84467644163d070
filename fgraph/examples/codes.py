"""Error-correcting codes, where decoding is inference."""

from collections.abc import Sequence

from ..core.constraints import Parity
from ..core.factor_graph import FactorGraph
from ..core.inputs import as_floats
from ..core.labels import Axis
from ..errors import ModelError

_PARITY_CHECKS = ((1, 2, 3, 5), (2, 3, 4, 6), (1, 3, 4, 7))


def hamming_code(likelihoods: Sequence[float] = (0.1, 0.4, 0.9, 0.1, 0.1, 0.1, 0.3)) -> FactorGraph:
    """Decoding the (7,4) Hamming code from a noisy channel (MacKay, 2003, Figures 25.2 and 25.3).

    The bits are x1 to x7, and the first four carry the message. `likelihoods` has one number q for each bit,
    which gives it the factor (1 - q, q). If the channel flips a tenth of the bits, q is 0.9 where a 1 arrives
    and 0.1 where a 0 does. Three more factors allow only the words that pass the parity checks.

    >>> list(fg.most_probable(fg.examples.hamming_code()).values())
    [0, 1, 1, 0, 0, 0, 1]
    """
    chances = as_floats(likelihoods, [Axis("the bits", [f"x{bit}" for bit in range(1, 8)], strict=False)])
    if chances.shape != (7,):
        raise ModelError(f"the code needs one likelihood for each of x1 to x7, not the shape {chances.shape}")
    graph = FactorGraph()
    for bit, q in enumerate(chances.tolist(), start=1):
        if not 0 <= q <= 1:
            raise ModelError(f"the likelihood of 'x{bit}' must be from 0 to 1, not {q}")
        graph.add_factor([f"x{bit}"], [1 - q, q], name=f"channel{bit}")
    for check, bits in enumerate(_PARITY_CHECKS, start=1):
        graph.add_factor([f"x{bit}" for bit in bits], Parity(), name=f"parity{check}")
    return graph
