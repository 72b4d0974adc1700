"""How the commands run a fit: resumably, and on all the workers that torchrun started."""

import time
from copy import copy
from pathlib import Path
from typing import Any

from sortal.base import Model
from sortal.distributed import torchrun
from sortal.io.outputs import OutputFolder


def fit(model: Model, *arguments: Any, **options: Any) -> None:
    """Fit. What follows is for the first worker alone."""
    model.fit(*arguments, **options)
    if not torchrun.is_first():
        raise SystemExit(0)
    torchrun.share_training(False)


def fit_and_save(
    model: Model, items: Any, folder: OutputFolder, name: str, kept: Path, **options: Any
) -> None:
    """Save at once, so that nothing that fails later costs a long fit. `kept` is its checkpoint."""
    kept.parent.mkdir(parents=True, exist_ok=True)
    if kept.exists():
        print(f"Found {kept}.", flush=True)
    start = time.perf_counter()
    fit(model, items, checkpoint=kept, **options)
    (file,) = folder.write({name: copy(model).set_params(verbose=False).to_bytes()})
    kept.unlink(missing_ok=True)
    seconds = time.perf_counter() - start
    print(f"Fitted {type(model).__name__} ({seconds:.0f} s), and saved it as {file}.")
