"""The plugin for a network that was trained elsewhere."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from ..core.errors import PorebenchError, first_few, one_line
from ..core.files import PathLike
from ..core.pores import Array, Pores
from ..data.items import digests_under
from ..imaging.normalisation import View
from ..plugins.maps import MapDetector
from .devices import Precision, choose_precision
from .mapper import Mapper

# Where training scripts put the weights in a checkpoint, and what wrappers put before each weight's name.
_ENTRIES = ("state_dict", "model_state_dict", "model_state", "model", "net", "network")
_PREFIXES = ("module.", "_orig_mod.", "model.", "net.")


class Checkpoint(MapDetector):
    """A module with its weights, used as they are. A subclass defines `module`, and gives `weights` a default."""

    pretrained = True
    seen: ClassVar[Sequence[PathLike]] = ()  # images, or folders of them, that the weights were trained or tuned on

    weights: Path = Path("weights.pt")
    precision: Precision = "fp32"

    def module(self) -> nn.Module:
        """The layers that the weights belong to, as they were built for training."""
        raise NotImplementedError(f"{type(self).__name__} must define module(self)")

    def prepare(self, image: Array) -> Array:
        """The module's input, (rows, columns) or (rows, columns, channels). `image` is as in `detect`."""
        return image

    def to_map(self, output: Any) -> Tensor:
        """The pore map, (batch, 1, rows, columns), from whatever the module returns."""
        pore_map: Tensor = output.sigmoid()
        return pore_map

    @cached_property
    def mapper(self) -> Mapper:
        module = self.module()
        _load(module, _read(self.weights), self.weights)
        return self._mapper_of(module)

    def _mapper_of(self, module: nn.Module) -> Mapper:
        return Mapper(_WithMap(module, lambda output: self.to_map(output)), as_is=True)  # a method would be copied

    def view(self, image: Array, scale: float = 1) -> View:
        if self.normalise:
            raise PorebenchError(f"{self.name} was trained elsewhere, so its input is its own; leave normalise off")
        return View(np.asarray(self.prepare(image.copy()), np.float32), image.shape)

    def respond(self, pixels: Array) -> Array:
        return self.mapper(pixels, logits=False, device=self.device, precision=self.precision, tile=self.tile)

    def read_out(self, pore_map: Array) -> Pores:
        """`floor` is a share of the map's peak, since nothing is known of the scale of its values."""
        return self.readout_rule(max(self.floor * float(pore_map.max()), 0))(pore_map)

    def state(self) -> dict[str, Array]:
        return self.mapper.arrays()

    def load_state(self, state: Mapping[str, Array]) -> None:
        self.mapper = self._mapper_of(self.module())
        self.mapper.load(state)

    def describe(self) -> dict[str, Any]:
        return {
            "parameters": sum(parameter.numel() for parameter in self.mapper.module.parameters()),
            "precision": choose_precision(self.precision, self.device),
            "threads": torch.get_num_threads(),
        }

    @classmethod
    def seen_images(cls) -> frozenset[str]:
        return digests_under(cls.seen)

    @classmethod
    def family(cls) -> str:
        return "learned"


class _WithMap(nn.Module):
    def __init__(self, module: nn.Module, to_map: Callable[[Any], Tensor]) -> None:
        super().__init__()
        self.module, self.to_map = module, to_map

    def forward(self, x: Tensor) -> Tensor:
        return self.to_map(self.module(x))


def _read(path: Path) -> Mapping[str, Tensor]:
    """The tensors of a safetensors file, or of one that `torch.save` wrote. No code in it is run."""
    path = path.expanduser()
    if not path.is_file():
        raise PorebenchError(f"there are no weights at {path}; put them there, or name them with --set weights=FILE")
    remedy = "save them alone, with torch.save(module.state_dict(), FILE)"
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        content = torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise PorebenchError(f"{path} holds more than weights, and is not unpickled; {remedy}") from None
    except Exception as error:  # a cut or foreign file can fail in any way
        raise PorebenchError(f"{path} is damaged or holds no weights ({one_line(error)[:80]}); {remedy}") from None
    candidates = [content, *map(content.get, _ENTRIES)] if isinstance(content, Mapping) else []
    for each in candidates:
        if isinstance(each, Mapping) and each and all(isinstance(value, Tensor) for value in each.values()):
            return each
    raise PorebenchError(f"{path} holds no dictionary of weights; {remedy}")


def _load(module: nn.Module, weights: Mapping[str, Tensor], path: Path) -> None:
    """Every weight must find its place: a layer that stayed random would give a wrong map and no error."""
    wanted = module.state_dict().keys()
    while not wanted & weights.keys():
        shared = [prefix for prefix in _PREFIXES if all(name.startswith(prefix) for name in weights)]
        if not shared or not weights:
            break
        weights = {name.removeprefix(shared[0]): tensor for name, tensor in weights.items()}
    try:
        missing, spare = module.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        raise PorebenchError(f"{path} does not fit module(): {' '.join(str(error).split())[:240]}") from None
    if missing or spare:
        raise PorebenchError(
            f"{path} does not fit module(): it lacks {first_few(missing) or 'nothing'}, and has "
            f"{first_few(spare) or 'nothing'} to spare; build the layers as they were in training"
        )
