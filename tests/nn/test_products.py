import pytest
import torch

from sortal.nn import products


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
def test_the_private_onednn_product_exists_and_equals_the_public_one(monkeypatch):
    monkeypatch.setattr(products, "HAS_ONEDNN", True)  # on any processor
    rows, weight = torch.randn(2, 40, 16, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.linear(rows, weight, weight[:, 0])
    monkeypatch.delattr(torch.nn.functional, "linear")
    with torch.no_grad():
        torch.testing.assert_close(products.linear(rows, weight, weight[:, 0].clone()), expected)
