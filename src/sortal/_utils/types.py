"""Names for the types that pass between layers."""

import zipfile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Places: TypeAlias = NDArray[np.complexfloating[Any, Any]]  # in a plane

#: Checked input: vectors `(n, d)`, dense or sparse, or images `(n, h, w)` or `(n, h, w, c)`.
Items: TypeAlias = NDArray[Any] | csr_array

#: A file on disk, or in a zip archive.
File: TypeAlias = Path | zipfile.Path

#: What a model file holds: nested dicts and lists of arrays and JSON values.
State: TypeAlias = dict[str, Any]

#: Users' items: an array or sparse matrix; a pandas, polars or Arrow table; a list of texts or of
#: image paths; the path of a file or folder; a `Dataset`; or what a model's `read` returned.
Data: TypeAlias = Any
