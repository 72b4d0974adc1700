"""ONNX files, which give a model's answers without torch. They are traced from its own code."""

import json
import logging
import warnings
from collections.abc import Callable
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from sortal._utils.messages import listing, quoted
from sortal._utils.settings import standard_settings
from sortal.cluster.clusterer import Clusterer
from sortal.exceptions import InputError, MissingDependencyError
from sortal.persistence.atomic import replace_files
from sortal.preprocessing.pca import LSA
from sortal.preprocessing.roles import FEATURES
from sortal.preprocessing.scaling import RobustScaler
from sortal.search.hasher import Hasher
from sortal.semi_supervised.classifier import FewLabelClassifier

DTYPES = "float32", "float64", "uint8"
OPSET = 18
OUTPUTS = {
    Clusterer: ["cluster", "probabilities", "outlier"],
    FewLabelClassifier: ["label", "probabilities", "unfamiliar"],
    Hasher: ["codes"],
}
ROUNDING = 1e-4  # of a column's spread, that float32 may cost


class _Traced(nn.Module):
    def __init__(
        self, answer: Callable[[Tensor], tuple[Tensor, ...]], scaling: RobustScaler | None
    ) -> None:
        super().__init__()
        self.answer, self.scaling = answer, scaling

    def forward(self, X: Tensor) -> tuple[Tensor, ...]:
        X = X if X.is_floating_point() else X.float()
        return self.answer(self.scaling.apply(X.double()).float() if self.scaling else X)


@standard_settings
def export_onnx(model: Any, path: str | PathLike[str], *, dtype: str | None = None) -> Any:
    """Write a fitted model as an ONNX file, which gives its answers without torch.

    The file's input `X` is a batch of items as `fit` had them, unscaled. Its outputs are `cluster`,
    `probabilities` and `outlier` for a `Clusterer`; `label`, `probabilities` and `unfamiliar` for a
    `FewLabelClassifier`; and `codes` for a `Hasher`.

    Parameters
    ----------
    model : Clusterer, FewLabelClassifier or Hasher
        Fitted on a dense array, an array of images, or a table of numbers.
    path : str or path
        The file to write.
    dtype : {"float32", "float64", "uint8"}, default=None
        The type of the input. The default is float32, unless some column varies only in digits
        that float32 lacks.

    Returns
    -------
    onnx.ModelProto
        What was written.

    Raises
    ------
    InputError
        If the model is of another class, or reads anything but dense numbers.
    MissingDependencyError
        If onnx or onnxscript is not installed.
    sklearn.exceptions.NotFittedError
        If the model is not fitted.

    Examples
    --------
    Tracing takes some seconds.

    >>> model = Clusterer().fit(np.random.default_rng(0).normal(size=(99, 4)))  # doctest: +SKIP
    >>> [one.name for one in export_onnx(model, "model.onnx").graph.output]  # doctest: +SKIP
    ['cluster', 'probabilities', 'outlier']
    """
    if type(model) not in OUTPUTS:
        kinds = ", ".join(kind.__name__ for kind in OUTPUTS)
        raise InputError(f"A {type(model).__name__} cannot be exported. These can: {kinds}.")
    check_is_fitted(model)
    shape, columns, scaling = _describe_input(model)
    if (dtype := dtype or _least_dtype(scaling or model.features_)) not in DTYPES:
        raise InputError(f"dtype must be one of {', '.join(DTYPES)}; got {dtype!r}.")
    try:
        import onnx
        import onnxscript  # noqa: F401  # torch's exporter needs it
    except ImportError as error:
        advice = 'In a clone of sortal, run: pip install ".[onnx]"'
        raise MissingDependencyError(f"Exporting needs onnx and onnxscript. {advice}") from error

    example = torch.zeros(3, *shape, dtype=getattr(torch, dtype))
    proto = _trace(_Traced(model._answer_tensors, scaling).eval(), example, OUTPUTS[type(model)])
    if isinstance(model, FewLabelClassifier):
        _name_classes(proto.graph, model.classes_)
    order = getattr(model, "classes_", getattr(model, "clusters_", np.empty(0))).tolist()
    facts = {"estimator": type(model).__name__, "columns": columns, "order": order}
    onnx.helper.set_model_props(proto, {"sortal": json.dumps(facts)})
    proto.producer_name, proto.producer_version = "sortal", version("sortal")
    replace_files({Path(path): proto.SerializeToString()})
    return proto


def _describe_input(model: Any) -> tuple[list[int], list[str], RobustScaler | None]:
    """Return an item's shape, any names of its columns, and the scaling that a table gets."""
    reader = model.reader_
    if isinstance(model.features_, LSA):
        raise InputError("This model was fitted on a wide sparse matrix; ONNX takes dense ones.")
    if reader.kind == "array":
        return reader.shape, [], None
    if reader.kind != "table":
        raise InputError("An ONNX file takes only numbers, and this model reads photos' files.")
    if others := [name for name in reader.names(*FEATURES) if name not in reader.names("number")]:
        raise InputError(
            f"This model reads {listing(map(quoted, others))}, and ONNX takes only numbers. Fit "
            "one that ignores those columns, or fit one to an array, such as their embeddings."
        )
    return [len(reader.names("number"))], reader.names("number"), reader.scaling


def _least_dtype(features: Any) -> str:
    scaling = getattr(features, "scaling", features)
    if not isinstance(scaling, RobustScaler):
        return "float32"
    loss = np.abs(scaling.centre * scaling.factor).max() * np.finfo(np.float32).eps
    return "float64" if loss > ROUNDING else "float32"


def _trace(module: nn.Module, example: Tensor, outputs: list[str]) -> Any:
    logger = logging.getLogger("torch.onnx")  # it would say that torchvision is absent
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            module(example)  # whatever a model makes on first use must not be made while tracing
            program: Any = torch.onnx.export(
                module,
                (example,),
                input_names=["X"],
                output_names=outputs,
                dynamic_shapes=[{0: "n"}],
                opset_version=OPSET,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    proto = program.model_proto
    graph = proto.graph
    values = *graph.input, *graph.output, *graph.value_info, *graph.initializer
    for part in (graph, *graph.node, *values):
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    return proto


def _name_classes(graph: Any, classes: Any) -> None:
    """Turn the first output from places into the classes themselves. torch has no strings."""
    from onnx import helper, numpy_helper

    name, table = graph.output[0].name, numpy_helper.from_array(classes, "classes")
    for node in graph.node:
        for ends in (node.input, node.output):
            ends[:] = ["place" if end == name else end for end in ends]
    graph.initializer.append(table)
    graph.node.append(helper.make_node("Gather", ["classes", "place"], [name]))
    graph.output[0].type.tensor_type.elem_type = table.data_type
