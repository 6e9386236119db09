import pytest
import torch
from torch.nn import functional

from unlearnbench.cpu_products import OneDnnLinear

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.mark.parametrize("shape", [(300,), (40, 300), (3, 40, 300), (2, 3, 40, 300)])
@pytest.mark.parametrize("has_bias", [True, False])
def test_results_agree_with_pytorchs_for_any_shape_and_stride(shape, has_bias):
    torch.manual_seed(0)
    weight, bias = torch.randn(200, 400)[:, :300], torch.randn(400)[::2] if has_bias else None
    strided = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))
    for input in (torch.randn(shape), strided, torch.randn(300).expand(shape)):
        with torch.no_grad(), OneDnnLinear():
            result = functional.linear(input, weight, bias=bias)
        torch.testing.assert_close(result, functional.linear(input, weight, bias), atol=1e-4, rtol=1e-4)


def test_gradients_still_flow():
    weight = torch.zeros(300, 300, requires_grad=True)
    with OneDnnLinear():
        functional.linear(torch.ones(10, 300), weight).sum().backward()
    assert torch.equal(weight.grad, torch.full((300, 300), 10.0))
