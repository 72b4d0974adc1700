"""`sortal generate`."""

from pathlib import Path
from typing import Annotated, Literal

import sortal
from sortal.cli import options, printing
from sortal.cli.models import Saved, take_model

METHODS = {"elastic": "ElasticInfoGAN", "infogan": "InfoGAN", "gan": "GAN", "vae": "VAE"}


def generate(
    *paths: Path,
    output: options.Output,
    n: Annotated[int | None, options.whole_number(1, "-n")] = None,
    cluster: Annotated[int | None, options.whole_number(0)] = None,
    method: Literal["elastic", "infogan", "gan", "vae"] | None = None,
    n_clusters: options.Clusters = None,
    settings: options.Settings = (),
    truth: options.Truth = None,
    model: Saved = None,
    real: Path | None = None,
    encoder: options.Encoder = None,
    reading: options.Reading = options.READING,
    fitting: options.Roles = options.ROLES,
) -> None:
    """Make new images or rows like those of an input, or with a saved generator.

    Parameters
    ----------
    paths
        [MODEL] [INPUT]: a saved generator, a file or folder of real items, or both.
    output
        The folder for the samples, their pictures and the generator.
    n
        How many (default: 100 images or 1,000 rows).
    cluster
        Make only this kind.
    method
        elastic (the default) finds kinds of any size, and infogan equal ones.
    real
        With a saved generator: items to compare with, in place of INPUT.
    """
    from sortal.generate.base import GenerativeModel

    saved, path = take_model(
        paths,
        model,
        encoder,
        GenerativeModel,
        "makes no items",
        options=[method, n_clusters, settings, fitting.roles, reading.text],
    )
    if real and path:
        raise sortal.InputError("--real goes with a saved model, in place of an input.")
    name = method or "elastic"
    generator = saved or fitting.build(
        METHODS[name], settings, f"--method {name}", n_clusters=n_clusters, encoder=encoder
    )
    seed = fitting.seed if saved else fitting.seed or 0
    arguments = reading.options(n=n, cluster=cluster, truth=truth, random_state=seed)
    result = sortal.generate_file(generator, path or real, output, **arguments)
    printing.skipped(result.skipped)
    if not saved and isinstance(result.model, sortal.InfoGAN):
        shares = result.model.proportions_
        print("\ncluster   share")
        for id, share in enumerate(shares[: printing.SHOWN]):
            print(f"{id:7}{share:8.1%}  {printing.bar(share, shares.max())}")
        printing.rest(len(shares))
    printing.written(result.files, output)
    if result.scores:
        scores = (f"{name} {value:.3g}" for name, value in result.scores.items())
        print(f"Judged by a classifier of the known classes: {', '.join(scores)}")
