"""From a model to an ONNX file that replaces nothing of the user's."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sortal.export import export_onnx
from sortal.io.outputs import OutputFolder, protect
from sortal.workflows.inputs import AnyPath


def export_file(model: Any, output: AnyPath, *, dtype: str | None = None) -> Any:
    """Write a model as ONNX, as `sortal export` does.

    Unlike `export_onnx`, it takes an index too, and overwrites no other file.

    Parameters
    ----------
    model : Clusterer, Hasher, FewLabelClassifier or Index
        Fitted on vectors, images or a table of numbers. An index gives its hasher.
    output : str or path-like
        The file to write. A file that is there is first moved aside, with an `OutputWarning`,
        unless it is an untouched output of this function.
    dtype : {"float32", "float64", "uint8"}, default=None
        The type of the input `X`. By default float32, unless a column needs more digits.

    Returns
    -------
    proto : onnx.ModelProto
        What the file holds.

    Raises
    ------
    InputError
        If the model cannot be exported.
    MissingDependencyError
        If onnx or onnxscript is not installed.

    Examples
    --------
    >>> import sortal
    >>> export_file(sortal.load("results/model.sortal"), "model.onnx")  # doctest: +SKIP
    """
    protect([], [file := Path(output)])
    with TemporaryDirectory() as scratch:
        proto = export_onnx(getattr(model, "hasher", model), Path(scratch, "model"), dtype=dtype)
    OutputFolder(file.parent, "export").write({file.name: proto.SerializeToString()})
    return proto
