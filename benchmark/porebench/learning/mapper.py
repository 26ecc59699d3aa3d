"""A module as a function from pixels to a pore map, and its weights as arrays."""

import copy
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import nn

from ..core.pores import Array
from .devices import Precision, choose_precision
from .geometry import Geometry, measure
from .inference import Predictor

Transform = Callable[[nn.Module], None]  # modifies a module in place


def apply_transform(module: nn.Module, transform: Transform | None) -> nn.Module:
    """A transformed copy of `module`, or `module` itself if `transform` is None."""
    if transform:
        transform(module := copy.deepcopy(module))
    return module


class Mapper:
    """Caches the module's geometry and its frozen copies between images. `as_is` is `Predictor`'s."""

    def __init__(self, module: nn.Module, *, as_is: bool = False) -> None:
        self.module, self._as_is = module, as_is
        self._geometry: Geometry | None = None
        self._predictors: dict[Transform | None, Predictor] = {}

    def __call__(
        self,
        pixels: Array,
        *,
        logits: bool,
        device: str,
        precision: Precision,
        tile: int | None,
        transform: Transform | None = None,
    ) -> Array:
        """The map of `pixels`. With `logits` a sigmoid follows the module; a `tile` is predicted without overlap."""
        precision, predictor = choose_precision(precision, device), self._predictors.get(transform)
        if not predictor or (predictor.precision, predictor.device, predictor.logits) != (precision, device, logits):
            self._geometry = self._geometry or measure(self.module, np.atleast_3d(pixels).shape[2])
            module = apply_transform(self.module, transform)
            predictor = self._predictors[transform] = Predictor(
                module, self._geometry, logits=logits, device=device, precision=precision, as_is=self._as_is
            )
        return predictor(pixels, side=tile, overlap=tile is None)

    def weights_changed(self) -> None:
        self._predictors.clear()

    def arrays(self) -> dict[str, Array]:
        return {f"net.{name}": tensor.cpu().numpy() for name, tensor in self.module.state_dict().items()}

    def load(self, arrays: Mapping[str, Array]) -> None:
        own = {name.removeprefix("net."): array for name, array in arrays.items() if name.startswith("net.")}
        self.module.load_state_dict({name: torch.tensor(array) for name, array in own.items()})
        self.weights_changed()
