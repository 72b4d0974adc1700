"""The command that writes a model as ONNX."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sortal._utils.messages import listing, printable
from sortal.export import export_onnx
from sortal.io.outputs import OutputFolder, protect
from sortal.loading import load


def export(model_path: Path, output: Path, dtype: str | None) -> None:
    protect([model_path], [output])
    model = load(model_path)
    with TemporaryDirectory() as scratch:
        proto = export_onnx(getattr(model, "hasher", model), Path(scratch, "model"), dtype=dtype)
    OutputFolder(output.parent, "export").write({output.name: proto.SerializeToString()})
    graph = proto.graph
    from onnx import helper  # optional, and known by now to be there

    print(f"Wrote {output}.")
    for side, values in {"input": graph.input, "output": graph.output}.items():
        for value in values:
            kind = value.type.tensor_type
            shape = ", ".join(str(one.dim_value or "n") for one in kind.shape.dim)
            name = helper.tensor_dtype_to_np_dtype(kind.elem_type).name.replace("object", "string")
            print(f"  {side:8}{value.name:15}{name} ({shape})")
    if hasattr(model, "feature_names_in_"):
        print(f"The columns of X: {printable(listing(model.reader_.names('number'), 40), 2000)}")
