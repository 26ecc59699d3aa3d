import pytest
import torch
from torch import nn

from porebench.learning.layers import Dropout, WideHead

LAYOUTS = [torch.contiguous_format, torch.channels_last]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_zeroes_its_share_of_every_channel_and_keeps_the_mean(layout, dtype):
    torch.manual_seed(0)
    ones = torch.ones(3, 4, 101, 103, dtype=dtype).contiguous(memory_format=layout).requires_grad_()
    output = Dropout(0.2)(ones)
    assert output.unique().tolist() == [0, 1.25]
    assert (output == 0).float().mean((0, 2, 3)).tolist() == pytest.approx([0.2] * 4, abs=0.01)
    output.sum().backward()
    assert torch.equal(ones.grad, output)


def test_dropout_follows_the_seed_and_rests_in_evaluation():
    layer, x = Dropout(0.5), torch.rand(7, 22)[:, ::2]  # with gaps in memory, and 77 values: no multiple of four
    torch.manual_seed(0)
    first, second = layer(x), layer(x)
    torch.manual_seed(0)
    assert torch.equal(layer(x), first) and not torch.equal(first, second)
    assert torch.equal(layer.eval()(x), x)


def test_dropout_of_nothing_and_of_everything():
    x = torch.rand(300_000)
    assert torch.equal(Dropout(0)(x), x)
    assert not Dropout(1)(x).any()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [(5, 5), (9, 12)])
def test_a_wide_head_trains_as_the_plain_convolution_does(layout, size):
    wide, plain = WideHead(3, 5).to(memory_format=layout), nn.Conv2d(3, 1, 5, bias=False)
    wide.load_state_dict(plain.state_dict())
    x = torch.randn(2, 3, *size).contiguous(memory_format=layout).requires_grad_()

    def output_and_gradients(layer):
        output = layer(x)
        return output, *torch.autograd.grad(output.square().sum(), (x, layer.weight))

    torch.testing.assert_close(output_and_gradients(wide), output_and_gradients(plain), atol=1e-4, rtol=1e-4)
