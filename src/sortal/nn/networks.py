"""Networks, and how their weights are drawn."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.functional import unfold

from sortal.distributed.torchrun import divided, own_share, total
from sortal.nn.edges import CELL, ORIENTATIONS, average, edge_cells
from sortal.nn.products import linear
from sortal.persistence.tags import stored

MOMENTUM = 0.1  # of batch norm: torch's default


class _Uninitialised:
    def reset_parameters(self) -> None:
        """Leave the weights to `initialise`: torch would draw them from its global generator."""


class Dense(_Uninitialised, nn.Linear):
    """A linear layer whose first weights will have variance `gain / fan_in`."""

    def __init__(self, n_inputs: int, n_outputs: int, gain: float) -> None:
        super().__init__(n_inputs, n_outputs)
        self.gain = gain

    def forward(self, rows: Tensor) -> Tensor:
        return linear(rows, self.weight, self.bias)


class Convolution(_Uninitialised, nn.Conv2d):
    """A padded convolution. Before batch norm it needs no bias."""

    gain = 1 / 3

    def __init__(
        self, n_inputs: int, n_outputs: int, size: int, stride: int, bias: bool = False
    ) -> None:
        super().__init__(n_inputs, n_outputs, size, stride, padding=(size - 1) // 2, bias=bias)

    def forward(self, maps: Tensor) -> Tensor:
        if maps.dtype != torch.float64 or self.bias is not None or self.kernel_size[0] % 2 == 0:
            return super().forward(maps)
        # ONNX Runtime has no convolution in this precision.
        size, stride = self.kernel_size[0], self.stride[0]
        patches = unfold(maps, size, padding=size // 2, stride=stride)
        height = math.ceil(maps.shape[2] / stride)
        return (self.weight.flatten(1) @ patches).unflatten(2, (height, -1))


class Upconvolution(_Uninitialised, nn.ConvTranspose2d):
    """Doubles a map's sides, for use before batch norm."""

    gain = 1 / 3

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__(n_inputs, n_outputs, kernel_size=4, stride=2, padding=1, bias=False)


class BatchNorm(nn.BatchNorm1d):
    """Batch norm of rows or maps, by the statistics of all workers' shares together.

    torch's `SyncBatchNorm` runs only on GPUs.
    """

    def forward(self, batch: Tensor) -> Tensor:
        running = self.running_mean, self.running_var
        if not self.training or (share := own_share()) is None:
            if self.training and not self.track_running_stats:
                running = None, None
            return nn.functional.batch_norm(batch, *running, self.weight, self.bias, self.training)
        values = batch.movedim(1, -1).float()
        rows, n = values.flatten(0, -2), share.n_rows * math.prod(batch.shape[2:])
        own_mean = rows.mean(dim=0).double()
        own_square = (rows - own_mean.float()).square().mean(dim=0) + own_mean.square()
        mean, square = total(torch.stack([own_mean, own_square]) * (len(rows) / n))
        mean, variance = mean.float(), (square - mean.square()).float()
        if self.track_running_stats:
            self.get_buffer("running_mean").lerp_(mean.detach(), MOMENTUM)
            self.get_buffer("running_var").lerp_(variance.detach() * n / (n - 1), MOMENTUM)
        scale = self.weight * (variance + self.eps).rsqrt()
        return torch.addcmul(self.bias, values - mean, scale).movedim(-1, 1).to(batch.dtype)


class LSTM(_Uninitialised, nn.LSTM):
    """An LSTM whose units at first forget over times from one step to `span`."""

    def __init__(self, n_inputs: int, size: int, span: int) -> None:
        super().__init__(n_inputs, size, batch_first=True)
        self.span = span

    @torch.no_grad()
    def draw_weights(self, generator: torch.Generator) -> None:
        from_inputs, from_itself, bias, other_bias = self.parameters()
        from_inputs.normal_(std=self.input_size**-0.5, generator=generator)
        from_itself.normal_(std=(3 * self.hidden_size) ** -0.5, generator=generator)
        other_bias.zero_()
        input_gate, forget_gate, _, _ = bias.zero_().chunk(4)
        input_gate -= forget_gate.uniform_(0, math.log1p(self.span), generator=generator)


@stored("perceptron")
class Perceptron(nn.Sequential):
    """Dense layers of the given `sizes`, input first, with ReLU between them."""

    def __init__(
        self,
        sizes: Sequence[int],
        *,
        batch_norm: bool = False,
        gain: float = 1.0,
        last_gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.settings = {"sizes": [int(size) for size in sizes], "batch_norm": batch_norm}
        for n_inputs, n_outputs in pairwise(sizes[:-1]):
            self.append(Dense(n_inputs, n_outputs, gain))
            if batch_norm:
                self.append(BatchNorm(n_outputs))
            self.append(nn.ReLU(inplace=True))
        self.append(Dense(sizes[-2], sizes[-1], last_gain))

    @divided
    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows)


@stored("leaf-classifier")
class LeafClassifier(nn.Module):
    """Points of about unit length → a short embedding → a logit for each leaf."""

    def __init__(self, n_inputs: int, n_leaves: int) -> None:
        super().__init__()
        self.settings = {"n_inputs": n_inputs, "n_leaves": n_leaves}
        self.body = Perceptron([n_inputs, 256, 256, 32])
        self.leaves = Dense(32, n_leaves, gain=1.0)

    def embed(self, points: Tensor) -> Tensor:
        return self.body(points * math.sqrt(points.shape[1]))

    @divided
    def forward(self, points: Tensor) -> Tensor:
        return self.leaves(self.embed(points))


@stored("hash-network")
class HashNetwork(nn.Module):
    """The first `sizes[0]` numbers of each point → a logit for each bit.

    An `asymmetric` one also learns a weight for each bit, for use when the point is a query. Any
    other starts from IMSAT's small weights, and a query's weights are its own logits.
    """

    def __init__(self, sizes: Sequence[int], n_bits: int, asymmetric: bool) -> None:
        super().__init__()
        self.settings = {
            "sizes": [int(size) for size in sizes],
            "n_bits": n_bits,
            "asymmetric": asymmetric,
        }
        self.n_inputs, self.n_bits = int(sizes[0]), int(n_bits)
        gains = {"gain": 1.0, "last_gain": 1.0} if asymmetric else {"gain": 0.1, "last_gain": 1e-4}
        self.body = Perceptron([*sizes, n_bits * (1 + asymmetric)], batch_norm=True, **gains)

    def logits_and_weights(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits, and the weights as a query."""
        outputs = self._outputs(points).unflatten(1, (-1, self.n_bits))
        return outputs[:, 0], outputs.sum(dim=1)

    def forward(self, points: Tensor) -> Tensor:
        return self.logits_and_weights(points)[0]

    @divided
    def _outputs(self, points: Tensor) -> Tensor:
        *hidden, last = self.body
        state = points[:, : self.n_inputs]
        for layer in hidden:
            state = layer(state)
        # bfloat16 would round the faint first signal away against the bias, and freeze the bits.
        with torch.autocast(points.device.type, enabled=False):
            return last(state.to(points.dtype))


@stored("image-encoder")
class ImageEncoder(nn.Module):
    """Images `(batch, n_channels, 28, 28)` → embeddings.

    The first layer is fixed: each cell's edges and mean colour. On a CPU, learning it would cost
    more than all the rest.
    """

    SIDE = 28

    def __init__(self, n_channels: int, embedding: int = 64) -> None:
        super().__init__()
        self.settings = {"n_channels": n_channels, "embedding": embedding}
        self.maps = nn.Sequential(
            Convolution(ORIENTATIONS + n_channels, 96, size=3, stride=2),
            BatchNorm(96),
            nn.ReLU(inplace=True),
        )
        self.rest = Perceptron([96 * 4 * 4, 512, embedding], batch_norm=True, gain=1 / 3)

    @divided
    def forward(self, images: Tensor) -> Tensor:
        cells = torch.cat([30 * edge_cells(images) - 1, average(images, CELL)], dim=1)
        maps = self.maps(cells.contiguous(memory_format=torch.channels_last))
        return self.rest(maps.permute(0, 2, 3, 1).flatten(1))  # in the order that memory has them


def initialise(network: nn.Module, generator: torch.Generator) -> None:
    """Draw a network's first weights."""
    for layer in network.modules():
        if isinstance(layer, LSTM):
            layer.draw_weights(generator)
        elif isinstance(layer, Dense | Convolution | Upconvolution):
            spread = math.sqrt(layer.gain / layer.weight[0].numel())
            nn.init.normal_(layer.weight, std=spread, generator=generator)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


_float64_copies: WeakKeyDictionary[nn.Module, nn.Module] = WeakKeyDictionary()


def in_float64(network: nn.Module) -> nn.Module:
    """Return a trained network's copy in double precision. It is made once."""
    if network not in _float64_copies:
        _float64_copies[network] = copy.deepcopy(network).double()
    return _float64_copies[network]


@contextmanager
def frozen_statistics(network: nn.Module) -> Iterator[None]:
    """Let batch norm use each batch's statistics without adding them to its running ones."""
    layers = [layer for layer in network.modules() if isinstance(layer, BatchNorm)]
    for layer in layers:
        layer.track_running_stats = False
    try:
        yield
    finally:
        for layer in layers:
            layer.track_running_stats = True
