"""Everything that fgraph raises or warns about."""


class FGraphError(Exception):
    """The base of every fgraph error.

    >>> try:
    ...     fg.Factor(["A"], [1, -2])
    ... except fg.FGraphError as error:
    ...     print(error)
    factor over ('A'): the weight at position (1) is -2.0; weights must be finite and not negative
    """


class ModelError(FGraphError, ValueError):
    """A model is invalid, or is not of the kind that an algorithm needs.

    >>> fg.FactorGraph().add_variable("A", states=0)
    Traceback (most recent call last):
    fgraph.ModelError: variable 'A' needs at least one state
    """


class EvidenceError(FGraphError, ValueError):
    """Evidence or a query names a variable or a state that the model does not have.

    >>> fg.infer(fg.examples.misconception(), {"A": 2})
    Traceback (most recent call last):
    fgraph.EvidenceError: variable 'A' has no state 2; its states are 0, 1
    """


class ImpossibleEvidenceError(EvidenceError):
    """Every assignment that agrees with the evidence has weight zero.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(["A"], [1, 0])
    >>> fg.infer(g, {"A": 1})
    Traceback (most recent call last):
    fgraph.ImpossibleEvidenceError: the evidence A=1 is impossible: ...
    """


class TooLargeError(FGraphError):
    """An exact answer needs more work or memory than is allowed. Nothing has been allocated for it.

    >>> fg.infer(fg.examples.misconception(), max_work=10)
    Traceback (most recent call last):
    fgraph.TooLargeError: exact inference needs ...
    """

    def __init__(self, cause: str = "", advice: str = "") -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause)
        self.cause = cause  # for a caller that has other advice to give


class FormatError(FGraphError, ValueError):
    """A file cannot be read as a model. The message gives the file, the line and the cause.

    >>> fg.read("model.docx")
    Traceback (most recent call last):
    fgraph.FormatError: model.docx: ...
    """


class RangeError(FGraphError, OverflowError):
    """A number is too large or too small for a float. Its logarithm is available instead.

    >>> fg.Factor(["A"], log=[1000, 1001]).values
    Traceback (most recent call last):
    fgraph.RangeError: ...
    """


class OptionError(FGraphError, ValueError):
    """An algorithm was given an option that it cannot use.

    >>> fg.loopy_bp(fg.examples.misconception(), damping=1)
    Traceback (most recent call last):
    fgraph.OptionError: damping must be at least 0 and below 1, not 1
    """


class ConvergenceWarning(UserWarning):
    """An iterative method stopped before it settled, so its answer may be far off.

    >>> import warnings
    >>> warnings.simplefilter("error", fg.ConvergenceWarning)
    >>> fg.loopy_bp(fg.examples.misconception(), max_iterations=2)
    Traceback (most recent call last):
    fgraph.ConvergenceWarning: ...
    """


class UnknownKeyError(EvidenceError, KeyError):
    """A lookup in a result failed. It is a KeyError too, as mappings promise."""

    __str__ = Exception.__str__


for _error in (FGraphError, *FGraphError.__subclasses__(), ImpossibleEvidenceError, ConvergenceWarning):
    _error.__module__ = "fgraph"  # tracebacks then show the name that users can catch
