"""`sortal predict` and `sortal export`, which put a saved model to use."""

from pathlib import Path
from typing import Literal

from cyclopts import CycloptsError

import sortal
from sortal._utils.messages import count, listing, printable
from sortal.cli import printing
from sortal.cli.models import Saved, take_model
from sortal.cli.options import READING, Encoder, Output, Ray, Reading, ray_address


def predict(
    *paths: Path,
    output: Output,
    model: Saved = None,
    encoder: Encoder = None,
    names: Path | None = None,
    ray: Ray = False,
    reading: Reading = READING,
) -> None:
    """Give new items their clusters, labels, codes, latent vectors or states.

    Parameters
    ----------
    paths
        MODEL INPUT: a saved model, and a file or folder of new items or recordings.
    output
        The file to write: CSV, or Parquet if its name ends so.
    names
        names.csv from the report, or clusters.csv: adds each cluster's name.
    """
    from sortal.base import Model

    lack = "is not a model. Use it with sortal search"
    saved, path = take_model(paths, model, encoder, Model, lack, required=True, output=output)
    if path is None:
        raise CycloptsError(msg="Give an input, beside the model.")
    written = sortal.predict_file(
        saved, path, output, ray=ray_address(ray), names=names, **reading.options()
    )
    printing.skipped(written.skipped)
    if written.columns[0] == "id":
        print(f"Wrote the {written.columns[1]}s of {count(written.n_rows, 'item')} to {output}.")
    else:
        name = written.columns[2].removesuffix("0")
        print(f"Wrote the {name}s after {count(written.n_rows, 'step')} to {output}.")


def export(
    saved: Path | None = None,
    /,
    *,
    output: Output,
    model: Saved = None,
    encoder: Encoder = None,
    dtype: Literal["float32", "float64", "uint8"] | None = None,
) -> None:
    """Write a model as ONNX, to run without torch.

    Parameters
    ----------
    saved
        A model from cluster or classify, or an index for its codes.
    output
        The .onnx file to write.
    dtype
        The type of its input (default: float32, unless a column needs more digits).
    """
    paths = [saved] if saved else []
    loaded, other = take_model(paths, model, encoder, object, "", required=True, output=output)
    if other:
        raise sortal.InputError(f"Give one model, not both {model} and {other}.")
    graph = sortal.export_file(loaded, output, dtype=dtype).graph
    from onnx import helper  # optional, and known by now to be there

    print(f"Wrote {output}.")
    for side, values in {"input": graph.input, "output": graph.output}.items():
        for value in values:
            kind = value.type.tensor_type
            shape = ", ".join(str(one.dim_value or "n") for one in kind.shape.dim)
            name = helper.tensor_dtype_to_np_dtype(kind.elem_type).name.replace("object", "string")
            print(f"  {side:8}{value.name:15}{name} ({shape})")
    if hasattr(loaded, "feature_names_in_"):
        print(f"The columns of X: {printable(listing(loaded.reader_.names('number'), 40), 2000)}")
