"""Small data sets that need no download."""

from sklearn.datasets import load_digits

from sortal.types import Floats, Ints


def digits() -> tuple[Floats, Ints]:
    """Return 1,797 handwritten digits as rows of 8 × 8 pixels, and their classes.

    They are from Alpaydin and Kaynak's set in the UCI repository, as shipped with scikit-learn.

    >>> digits()[0].shape
    (1797, 64)
    """
    return load_digits(return_X_y=True)
