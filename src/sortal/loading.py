"""From a model file back to its estimator, or from a folder back to its index."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import sortal
from sortal._utils.settings import standard_settings
from sortal._utils.types import State
from sortal.base import Model
from sortal.exceptions import ModelFileError
from sortal.persistence import storage
from sortal.persistence.tags import CLASSES
from sortal.preprocessing.encoders.pretrained import Pretrained
from sortal.search.index import Index
from sortal.search.storage import find_manifest


@standard_settings
def load(path: str | PathLike[str], *, encoder: str | PathLike[str] | None = None) -> Any:
    """Read a model or an index that `save` wrote, in this or any earlier release.

    No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        A model's file, or an index's folder.
    encoder : str or path-like, default=None
        A folder that holds the model's pretrained encoder, if that has moved or the hub is out of
        reach. Its weights must be the same.

    Returns
    -------
    model : estimator or Index
        It gives the answers that it gave when it was saved.

    Raises
    ------
    ModelFileError
        If the file is damaged, of another kind, or from a newer sortal.

    Examples
    --------
    >>> sortal.Clusterer(2).fit([[0.0], [0.1], [5.0], [5.1]]).save("model.sortal")
    >>> sortal.load("model.sortal").n_clusters_
    2
    """

    def moved(**fields: Any) -> Pretrained:
        place: State = {"name": str(Path(str(encoder)).resolve()), "revision": None}
        return Pretrained(**fields | place)

    file = find_manifest(Path(path)) if Path(path).is_dir() else Path(path)
    state, overrides = storage.parse(file), {} if encoder is None else {"pretrained": moved}
    with storage.checked(file):
        if "hasher" not in state:
            return _rebuild(state, file, overrides)
        try:
            return Index._restore(_rebuild(state["hasher"], file, overrides), state, file.parent)
        except FileNotFoundError as error:
            raise ModelFileError(f"The index lacks {error.filename}. Copy it again.") from error


def _rebuild(state: State, path: Path, overrides: dict[str, Callable[..., Any]]) -> Any:
    """An estimator's tag is its public name. Importing it registers the tags of its parts."""
    name = state.get("estimator")
    estimator = getattr(sortal, name) if name in sortal.__all__ else None
    if not (isinstance(estimator, type) and issubclass(estimator, Model)):
        raise ModelFileError(
            f"{path} holds a kind of model that this sortal does not know. Try upgrading sortal."
        )
    state = storage.build(state, {**CLASSES, **overrides})
    model = estimator(**state["arguments"])
    model.__dict__.update(state["fitted"])
    return model
