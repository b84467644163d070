"""Mean field in a fully connected CRF (Krähenbühl and Koltun, 2011)."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.potentials import log
from ...runtime.lanes import Matrix
from ...runtime.threads import parallel_map
from . import filter_kernels
from .coordinates import Feature
from .filters import GaussianFilter, bands


class DenseKernel(NamedTuple):
    filter: GaussianFilter
    weight: float
    compatibility: Matrix | None  # None is Potts
    features: list[Feature]  # what the filter was made from, which is what a file holds

    def messages(self, tables: list[Matrix]) -> Matrix:
        """Return the energy that each vertex hands to its points, given what the bands splatted.

        The compatibility transform is linear, so it is done here: there are fewer vertices than points.
        """
        merged = self.filter.merge(tables)
        tables.clear()
        if self.compatibility is None:  # a cost for differing is, up to a constant, a reward for agreeing
            return self.filter.blur(merged, -self.weight)
        mixed = np.empty_like(merged)
        filter_kernels.transform.prepare(2 * merged.size, WIDTH=merged.shape[1])(merged, self.compatibility, mixed)
        return self.filter.blur(mixed, self.weight)

    def expected_energy(self, q: Matrix) -> float:
        matrix = 1 - np.eye(q.shape[1]) if self.compatibility is None else self.compatibility
        pairs = np.einsum("ia,ib->ab", q, self.filter.apply(q), dtype=float)
        return self.weight / 2 * float((pairs * matrix).sum())


def mean_field_steps(unaries: Matrix, kernels: Sequence[DenseKernel], iterations: int) -> Iterator[Matrix]:
    """Yield Q at the start and after each update Q_i <- softmin(U_i + messages_i). One array is reused."""
    q, pieces = np.empty_like(unaries), bands(len(unaries))
    softmin = filter_kernels.softmin.prepare(15 * len(q) * (iterations + 1), WIDTH=unaries.shape[1])

    def update(messages: list[Matrix], senders: Sequence[DenseKernel], b: int) -> list[Matrix]:
        """Slice, normalise and splat one band, while it is in the cache."""
        energy, own = unaries[pieces[b]], q[pieces[b]]
        for kernel, table in zip(kernels, messages):
            kernel.filter.bands[b].slice(table, energy, own)
            energy = own
        softmin(energy, own)
        return [kernel.filter.bands[b].splat(own) for kernel in senders]

    messages: list[Matrix] = []
    for iteration in range(iterations + 1):
        senders = kernels if iteration < iterations else ()
        by_band = parallel_map(partial(update, messages, senders), range(len(pieces)))
        splatted = [list(tables) for tables in zip(*by_band)]
        del by_band  # each kernel frees its tables once it has merged them
        messages.clear()
        yield q
        messages = parallel_map(lambda pair: pair[0].messages(pair[1]), [*zip(senders, splatted)])


def free_energy(unaries: Matrix, kernels: Sequence[DenseKernel], q: Matrix) -> float:
    """Return the expected energy less the entropy. It is KL(Q || P) - log Z, which mean field lowers."""
    possible = q > 0
    unary = (q[possible] * (unaries[possible] + log(q[possible]))).sum(dtype=float)
    return float(unary) + sum(kernel.expected_energy(q) for kernel in kernels)
