"""The errors that sortal raises, and the warnings that it gives."""


class SortalError(Exception):
    """The base of sortal's errors. The command prints one as a single line, and exits with 1.

    Examples
    --------
    >>> import sortal
    >>> try:
    ...     sortal.Clusterer(3).fit([[0.0], [1.0]])
    ... except sortal.SortalError as error:
    ...     print(error)
    Making 3 clusters needs at least 3 items; got n_samples=2.
    """


class InputError(SortalError, ValueError):
    """The data or an argument cannot be used. The message names the cause and the remedy."""


class DuplicateIdError(InputError):
    """An id that is being added to an `Index` already names another item."""


class ModelFileError(SortalError, ValueError):
    """A saved model or index is damaged, of another kind, or from a newer sortal."""


class CheckpointError(SortalError, ValueError):
    """A checkpoint is damaged, or belongs to a fit with other items or settings."""


class EncoderError(SortalError, ValueError):
    """A pretrained encoder is unavailable, or is not the one that a model was fitted with."""


class MissingDependencyError(SortalError, ValueError, ImportError):
    """An optional package, such as ONNX or Ray, is not installed."""


class DivergenceError(SortalError, FloatingPointError):
    """A loss became infinite or NaN in training."""


class NoWayError(SortalError, ValueError):
    """There is no plan from the start to the goal. `plan_or_raise` raises it."""


class SortalWarning(UserWarning):
    """The base of sortal's warnings. The command prints each as a note.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=SortalWarning):
    ...     warnings.warn("A row of totals was skipped.", DataWarning)
    """


class DataWarning(SortalWarning):
    """Part of the input was skipped, filled in, or read in one of several possible ways."""


class CacheWarning(SortalWarning):
    """The cache of embeddings cannot be used, so the work goes on without it."""


class OutputWarning(SortalWarning):
    """A file in the way of a result was moved aside, or a picture or page could not be made."""


class NoWayWarning(SortalWarning):
    """Says why `plan` returned None."""
