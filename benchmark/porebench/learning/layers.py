"""Building blocks that several networks share."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def narrowed(channels: int, width: float) -> int:
    return max(1, round(channels * width))


def conv_norm(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """A convolution, padded to keep the size but for its stride, and batch norm."""
    padding = (kernel - stride + 1) // 2
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs))


def valid_block(inputs: int, outputs: int) -> nn.Sequential:
    """An unpadded 3 x 3 convolution, ReLU and batch norm, in the order of the survey's and Dahia's code."""
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, bias=False), nn.ReLU(), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    """Two padded layers and a shortcut, which is a 1 x 1 projection where the width changes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_norm(inputs, outputs), nn.ReLU(), conv_norm(outputs, outputs))
        self.shortcut = nn.Identity() if inputs == outputs else conv_norm(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.body(x).add_(self.shortcut(x))
        return total.relu_()


class Skip(nn.Module):
    """Layers whose input, cropped about its centre if they are unpadded, is added to their output."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        lost = (x.shape[2] - y.shape[2]) // 2
        return y + (x[..., lost:-lost, lost:-lost] if lost else x)


class Dropout(nn.Dropout):
    """Dropout that gets four 16-bit draws from each random number. On a CPU, torch's own takes a number for each."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and self.p < 1):
            return super().forward(input)
        mask = torch.empty_like(input)
        numbers = torch.empty(math.ceil(mask.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
        draws = numbers.view(torch.int16).as_strided(mask.shape, mask.stride())
        torch.ge(draws, int(self.p * 2**16) - 2**15, out=mask)
        return input * mask.div_(1 - self.p)


class WideHead(nn.Conv2d):
    """An unpadded convolution to one channel, without bias.

    A CPU computes many output channels as fast as one. So in training each place in the kernel becomes the channel of
    a 1 x 1 convolution, and `fold` shifts those channels and adds them up.
    """

    def __init__(self, inputs: int, kernel: int) -> None:
        super().__init__(inputs, 1, kernel, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu):
            return super().forward(input)
        kernel = self.kernel_size[0]
        places = self.weight.flip(2, 3).permute(2, 3, 1, 0).reshape(kernel**2, self.in_channels, 1, 1)
        products = functional.conv2d(input, places).float().flatten(2)
        size = tuple(side - kernel + 1 for side in input.shape[2:])
        return functional.fold(products, size, kernel, padding=kernel - 1)
