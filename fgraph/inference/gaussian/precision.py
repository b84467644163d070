"""Linear algebra with a sparse precision matrix J: solves, its determinant, and entries of its inverse."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ...core.inputs import numbers
from ...core.labels import Axis
from ...errors import ModelError, TooLargeError
from ...runtime.arrays import Floats, Ints, Offsets, starts
from ...runtime.progress import Progress
from ...runtime.threads import parallel_map
from . import precision_kernels, sparse_inverse
from .iterative import conjugate_gradient
from .iterative_kernels import SparseRows

MOST_FACTORED = 2_000  # variables; above this, a mean is tried by conjugate gradient first
_LEAST_EIGENVALUE = 1e-12  # of J scaled to a unit diagonal; below this, fewer than four digits would be right


def read_precision(matrix: Any, axis: Axis | None = None) -> Any:
    """Return a copy of a symmetric matrix in compressed rows."""
    from scipy import sparse

    matrix = matrix if sparse.issparse(matrix) else numbers(matrix, "precision", [axis, axis]).astype(float)
    if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise ModelError(f"the precision must be a real square matrix, not {matrix.dtype} of shape {matrix.shape}")
    given = sparse.csr_array(matrix, dtype=float)
    if given.nnz >= 2**31:
        raise TooLargeError(f"the precision may have fewer than 2^31 entries, not {given.nnz:,}")

    def checked() -> bool:
        return precision_kernels.is_tidy.prepare(2 * given.nnz)(rows, rows.start.copy())

    columns, start = given.indices.astype(np.int32), given.indptr.astype(np.int32)
    rows = SparseRows(unsigned(start), unsigned(columns), given.data)
    tasks: list[Any] = [checked, given.data.copy]
    tidy, values = parallel_map(lambda task: task(), tasks)
    matrix = sparse.csr_array((values, columns, start), given.shape)
    return matrix if tidy else _tidied(matrix)


def _tidied(matrix: Any) -> Any:
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise ModelError("the precision must be finite, but has NaN or infinity")
    mirror = matrix.T.tocsr()
    gap, scale = (matrix - mirror).tocoo(), np.sqrt(abs(matrix.diagonal()))
    if len(uneven := np.flatnonzero(abs(gap.data) > 1e-8 * scale[gap.row] * scale[gap.col])):
        i, j = gap.row[uneven[0]], gap.col[uneven[0]]
        entries = f"{matrix[i, j]} at ({i}, {j}) and {matrix[j, i]} at ({j}, {i})"
        raise ModelError(f"the precision must be symmetric, but has {entries}")
    return matrix / 2 + mirror / 2 if gap.nnz else matrix


def unsigned(indices: np.ndarray) -> Offsets:
    return indices.view(np.uint32) if indices.dtype == np.int32 else indices.astype(np.uint32)


def rows_of(matrix: Any) -> SparseRows:
    return SparseRows(unsigned(matrix.indptr), unsigned(matrix.indices), matrix.data)


class Precision:
    """A symmetric matrix. Every method first makes sure that it is positive definite."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.size, self._rows = matrix, matrix.shape[0], rows_of(matrix)
        self.diagonal, self._sums = np.empty((2, self.size))
        precision_kernels.survey.prepare(matrix.nnz)(self._rows, self.diagonal, self._sums)

    def __reduce__(self) -> Any:
        return Precision, (self.matrix,)  # SciPy's factors cannot be pickled

    def check(self) -> None:
        if not self._is_dominant:
            self._factors  # noqa: B018

    @property
    def is_factored(self) -> bool:
        return "_factors" in vars(self)

    def solve(self, h: Floats) -> Floats:
        if self.size > MOST_FACTORED and not self.is_factored and self._is_dominant:
            x = conjugate_gradient(self._rows, self.diagonal, h)
            if x is not None:
                return x
        return self.solve_directly(h)

    def solve_directly(self, columns: Floats) -> Floats:
        return self._factors[0].solve(columns)

    def log_determinant(self) -> float:
        return float(np.log(self._factors[1]).sum())

    def correlate(self, noise: Floats) -> Floats:
        """Turn columns z of white noise into J^-1 L D^(1/2) z, whose covariance is J^-1."""
        factors, pivots = self._factors
        return factors.solve((factors.L @ (np.sqrt(pivots)[:, None] * noise))[factors.perm_c])

    def inverse_at(self, rows: Ints, columns: Ints) -> Floats:
        """Return these entries of J^-1. Near the diagonal, that costs about as much as the factorisation."""
        from scipy import sparse

        factors, pivots = self._factors
        place, given = factors.perm_c, self.matrix.tocoo()
        low, high = np.sort([place[np.r_[rows, given.row]], place[np.r_[columns, given.col]]], axis=0)
        start, below = _fill_in(sparse.csr_array((np.ones(len(low)), (high, low)), self.matrix.shape))
        # SciPy leaves out the entries of L that happen to be 0, but the recurrence needs their places.
        keys = np.repeat(np.arange(self.size) * self.size, np.diff(start)) + below
        lower, entries, diagonal = sparse.tril(factors.L, -1), np.zeros(len(below)), pivots.copy()
        lower.eliminate_zeros()
        entries[np.searchsorted(keys, lower.col.astype(np.int64) * self.size + lower.row)] = lower.data
        _takahashi(start, below, entries, diagonal)

        low, high = low[: len(rows)].astype(np.int64), high[: len(rows)]
        result, apart = diagonal[low], low != high
        result[apart] = entries[np.searchsorted(keys, (low * self.size + high)[apart])]
        return result

    @cached_property
    def _is_dominant(self) -> bool:
        """Return whether diagonal dominance proves J positive definite, which spares a factorisation.

        It does if no row's other entries outweigh its diagonal, and every row is linked to one where they fall short.
        """
        strict = self._sums < (2 - precision_kernels.CLEARLY) * self.diagonal
        if not strict.all() and (self._sums <= (2 + 1e-14) * self.diagonal).all():
            spread = precision_kernels.spread.prepare(self.matrix.nnz)
            spread(self._rows, self.diagonal, strict, np.empty(self.size, np.uint32))
        return bool(strict.all())

    @cached_property
    def _factors(self) -> tuple[Any, Floats]:
        """Return SciPy's LU and its pivots D. Without pivoting it is L D L^T, and D > 0 means positive definite."""
        from scipy.sparse.linalg import splu

        if len(bad := np.flatnonzero(self.diagonal <= 0)):
            raise _not_definite(f"entry {bad[0]} of its diagonal is {self.diagonal[bad[0]]:g}")
        try:
            factors = splu(self.matrix.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:
            raise _not_definite(_SINGULAR) from None
        pivots = factors.U.diagonal()
        if self.size and not self._least_eigenvalue(factors) > _LEAST_EIGENVALUE:
            raise _not_definite(_SINGULAR)
        if (factors.perm_r != factors.perm_c).any() or not (pivots > 0).all():
            raise _not_definite("it has a negative eigenvalue, so the couplings are too strong for the diagonal")
        return factors, pivots

    def _least_eigenvalue(self, factors: Any) -> float:
        """Estimate its size by inverse iteration. Rounding can make a singular matrix's last pivot look fine."""
        scale, v = np.sqrt(self.diagonal), np.random.default_rng(0).normal(size=self.size)
        with np.errstate(all="ignore"):
            for _ in range(2):
                v = scale * factors.solve(scale * v / abs(v).max())
            return 1 / abs(v).max()


_SINGULAR = "it is singular, or too nearly so for floats; give each connected part a prior or an observation"


def _not_definite(cause: str) -> ModelError:
    return ModelError(f"the precision matrix is not positive definite: {cause}")


def _fill_in(pattern: Any) -> tuple[Ints, Ints]:
    """Return the rows in which each column of L may be nonzero, as a ragged array."""
    fill_in = sparse_inverse.fill_in.prepare(10 * pattern.nnz)
    given = pattern.indptr.astype(np.int64), pattern.indices.astype(np.int64)
    counts = np.zeros(pattern.shape[0], np.int64)
    fill_in(*given, counts, np.empty(0, np.int64))
    start = starts(counts)
    rows = np.empty(start[-1], np.int64)
    fill_in(*given, start[:-1].copy(), rows)
    return start, rows


def _takahashi(start: Ints, rows: Ints, entries: Floats, diagonal: Floats) -> None:
    work = starts((np.diff(start) + 2) ** 2)
    cuts = np.unique([*np.searchsorted(work, np.arange(0, work[-1], 10**8)), len(diagonal)])
    takahashi, scratch = sparse_inverse.takahashi.prepare(work[-1]), np.zeros((2, len(diagonal)))
    with Progress("variances", work[-1]) as progress:
        for last, first in pairwise(cuts[::-1].tolist()):
            takahashi(start, rows, entries, diagonal, scratch, first, last)
            progress.advance(work[last] - work[first])
