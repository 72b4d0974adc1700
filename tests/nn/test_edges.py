import pytest
import torch

from sortal.nn import edges
from tests.helpers import draw_shapes


@pytest.mark.parametrize(("cell", "margin"), [(4, 1), (2, 0)])
def test_averaging_by_products_is_average_pooling(cell, margin):
    maps = torch.rand(3, 2, 12, 20, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.avg_pool2d(maps, cell + 2 * margin, cell, margin)
    torch.testing.assert_close(edges.average(maps, cell, margin), expected)


def test_edges_ignore_brightness():
    images = torch.tensor(draw_shapes(5, (28, 28))[0][:, None], dtype=torch.float32)
    torch.testing.assert_close(
        edges.describe_edges(images - 1), edges.describe_edges(images), atol=0.01, rtol=0
    )
