"""Spins on a lattice."""

import math
from numbers import Integral, Real

from ..errors import ModelError
from ..models.markov import MarkovNetwork

CRITICAL_COUPLING = math.log(1 + math.sqrt(2)) / 2


def ising_torus(n: int = 4, coupling: float = CRITICAL_COUPLING) -> MarkovNetwork:
    """The Ising model on an n x n torus, whose Z has a closed form (Onsager, 1944; Kaufman, 1949).

    The array "s" holds spins of -1 or +1, and each pair of neighbours has the factor exp(coupling s s').
    There is no field. The default coupling is the critical one, at which the infinite lattice orders.

    >>> round(fg.log_partition(fg.examples.ising_torus(3, coupling=0.2)), 6)
    6.669745
    """
    if not isinstance(n, Integral) or n < 2:
        raise ModelError(f"the side n of the torus must be a whole number from 2 up, not {n!r}")
    if not isinstance(coupling, Real) or not math.isfinite(coupling):
        raise ModelError(f"the coupling must be a finite number, not {coupling!r}")
    mrf = MarkovNetwork()
    spins = mrf.add_variables("s", shape=(n, n), states=[-1, 1])
    for axis in (0, 1):
        mrf.add_factors([spins, spins.roll(-1, axis)], log=[[coupling, -coupling], [-coupling, coupling]])
    return mrf
