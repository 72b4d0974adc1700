"""Finding a pretrained network, pinning its version, and loading it without running its code."""

import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from sortal._utils.messages import first_line, in_command
from sortal._utils.types import Floats
from sortal.exceptions import EncoderError, InputError
from sortal.nn.training import uses_bfloat16
from sortal.persistence.tags import stored

FILES = ["*.json", "model*.safetensors"]


@stored("pretrained")
@dataclass(frozen=True)
class Pretrained:
    """A network on the Hugging Face hub, or in a folder if it has no `revision`."""

    name: str
    revision: str | None
    digest: str  # of the weights
    offline_choice: str  # the encoder to suggest if this one cannot be had

    @classmethod
    def find(cls, name: str | PathLike[str], offline_choice: str) -> Self:
        """Pin a folder, a hub name, or `name@revision`, downloading it if need be."""
        with _explained(str(name), offline_choice):
            if (folder := Path(name).expanduser()).is_dir():
                return cls(str(folder.resolve()), None, _digest(folder), offline_choice)
            repository, _, revision = str(name).partition("@")
            folder = _download(repository, revision or None)
            return cls(repository, folder.name, _digest(folder), offline_choice)

    def __str__(self) -> str:
        return self.name if self.revision is None else f"{self.name}@{self.revision[:12]}"

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """Yield the folder of its files. Whatever fails inside becomes an `EncoderError`."""
        with _explained(self.name, self.offline_choice):
            folder = _download(self.name, self.revision) if self.revision else Path(self.name)
            if _digest(folder) != self.digest:
                raise InputError("its weights are not those that the model was fitted with")
            yield folder


def read_settings(path: Path) -> Any:
    """Return what one of a network's optional JSON files says."""
    return json.loads(path.read_bytes()) if path.exists() else {}


def load_network(folder: Path, device: torch.device, takes: str) -> Any:
    """Load a network whose main input is called `takes`, in bfloat16 where that is faster."""
    from transformers import AutoModel  # takes seconds, and a cached run never needs it
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, a, options: bar(*a, **options | {"disable": True}))
    try:
        network, loading = AutoModel.from_pretrained(
            folder,
            dtype=torch.bfloat16 if uses_bfloat16(device) else torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation="eager",  # quick on short inputs, and never a downloaded kernel
            output_loading_info=True,
        )
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
    if network.main_input_name != takes or hasattr(network, "text_model"):
        raise InputError(f"a {type(network).__name__} does not take {takes} alone")
    if missing := [name for name in loading["missing_keys"] if "pooler" not in name]:
        raise InputError(f"it has no weights for {missing[0]}")
    return network.to(device).eval()


def pack(rows: Sequence[int], embeddings: Tensor) -> dict[int, bytes]:
    """Turn each row's embedding into bytes for the cache: unit length, in float16."""
    halves = normalize(embeddings.float()).half().cpu().numpy()
    return {row: half.tobytes() for row, half in zip(rows, halves, strict=True)}


def unpack(packed: Sequence[bytes | None]) -> Floats:
    """Stack what `pack` made, leaving out what it did not."""
    present = [entry for entry in packed if entry is not None]
    return np.frombuffer(b"".join(present), np.float16).reshape(len(present), -1).astype(np.float32)


def _download(repository: str, revision: str | None) -> Path:
    """Return the hub's local copy. The network is used only if that lacks a file."""
    from huggingface_hub import snapshot_download

    fetch = functools.partial(
        snapshot_download, repository, revision=revision, allow_patterns=FILES
    )
    with suppress(FileNotFoundError):
        if any((folder := Path(fetch(local_files_only=True))).glob(FILES[1])):
            return folder
    return Path(fetch())


def _digest(folder: Path) -> str:
    files = sorted(folder.glob(FILES[1]))
    if not files:
        raise InputError("there is no model.safetensors in it")
    return "".join(_file_digest(file, file.stat().st_ctime_ns) for file in files)


@functools.cache
def _file_digest(file: Path, changed: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]


@contextmanager
def _explained(name: str, offline_choice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, tokenizers and transformers each raise their own kinds
        choice = in_command(f"--encoder {offline_choice}", f"encoder={offline_choice!r}")
        raise EncoderError(
            f"The encoder {name} cannot be had ({first_line(error)}). Check the name and the "
            f"connection, give a folder that holds it, or fit offline with {choice}."
        ) from error
