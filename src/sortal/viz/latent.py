"""A VAE's latent vectors as a cloud of points: a figure, or a page on which it can be turned."""

import json
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from sortal._ground_truth import GroundTruth
from sortal._utils.messages import drawable, printable
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data, Floats, Ints
from sortal.generate.vae import VAE
from sortal.persistence.atomic import replace_files
from sortal.viz.samples import principal_components
from sortal.viz.summary import colour
from sortal.viz.templates import fill

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_POINTS = 10_000
MAX_NAMED = 20  # classes in a legend
UNKNOWN = "#b8bfca"


@dataclass(frozen=True)
class LatentPlot:
    """Points on the three directions of the latent space along which the items vary most."""

    points: Floats
    codes: Ints  # each point's class, or −1
    classes: list[str]

    @classmethod
    def of(cls, model: VAE, X: Data, classes: Any = None) -> Self:
        prepared = model.read(X)
        check_consistent_length(range(len(prepared)), classes)
        rows = np.random.default_rng(0).permutation(prepared.kept)[:MAX_POINTS]
        points = principal_components(np.asarray(model.transform(prepared))[rows], 3)
        if classes is None:
            return cls(points, np.zeros(len(rows), int), [])
        truth = GroundTruth.of(classes)
        return cls(points, truth.codes[rows], truth.classes)

    def draw(self, ax: "Axes") -> "Axes":
        """Draw on plain or 3-D axes."""
        coordinates = self.points.T[: 3 if ax.name == "3d" else 2]
        size = np.clip(30_000 / len(self.points), 2, 20)
        style: Any = {"s": size, "c": np.array(self._colours)[self.codes], "linewidths": 0}
        ax.scatter(*coordinates, **style)
        if named := self.classes[:MAX_NAMED]:
            keys = [ax.plot([], [], "o", color=one)[0] for one in self._colours[: len(named)]]
            ax.legend(keys, map(drawable, named), loc="upper left", bbox_to_anchor=(1, 1))
        ax.set(xlabel="Latent direction 1", ylabel="Latent direction 2")
        return ax

    def page(self, title: str) -> bytes:
        """Return the page."""
        keys = (
            f'<li><i style="background: {one}"></i>{escape(printable(name))}</li>'
            for name, one in zip(self.classes[:MAX_NAMED], self._colours, strict=False)
        )
        radius = np.quantile(np.linalg.norm(self.points, axis=1), 0.99) or 1
        points = np.c_[(self.points / radius).astype(float).round(3), self.codes].tolist()
        data = json.dumps({"points": points, "colours": self._colours}, separators=(",", ":"))
        return fill("cloud", title, ["cloud.js"], legend="".join(keys), data=data)

    @property
    def _colours(self) -> list[str]:
        return [*map(colour, range(len(self.classes) or 1)), UNKNOWN]


@standard_settings
def write_latent_page(
    model: VAE, X: Data, path: str | PathLike[str], classes: Any = None, title: str = "Latent space"
) -> None:
    """Write a web page that shows a VAE's latent vectors in 3-D, to be turned by hand.

    The axes are the vectors' first three principal components. The page needs no network.

    Parameters
    ----------
    model : VAE
        A fitted model.
    X : array, table, list of Path, path or Dataset
        `n` items of the kind that the model was fitted on. At most 10,000 are shown.
    path : str or path-like
        The HTML file to write.
    classes : array-like of shape (n,), default=None
        Each item's known class, which gives its colour.
    title : str, default="Latent space"
        The page's heading.

    Raises
    ------
    InputError
        If the items are not of the fitted kind, or there are over 2,000 classes.
    ValueError
        If `X` and `classes` differ in length.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> with TemporaryDirectory() as folder:
    ...     write_latent_page(VAE(3, n_steps=2).fit(X), X, Path(folder, "latent.html"))
    """
    replace_files({Path(path): LatentPlot.of(model, X, classes).page(title)})
