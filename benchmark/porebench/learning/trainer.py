"""The one training loop."""

import copy
import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from ..core.console import duration, note, track
from ..core.errors import PorebenchError
from ..core.pores import Array, Lazy, Sample
from ..core.tensorfile import Damaged, load_arrays, save_arrays
from .crops import Batch, Crops
from .devices import Precision, autocast, choose_precision, repeatable
from .geometry import measure
from .graphs import graphed
from .optimisers import optimisers
from .recipe import Recipe
from .schedules import Schedule, since_best

Step = Callable[[Batch], Tensor]
CHECKPOINT_SECONDS = 60.0
_LONG_SECONDS = 120
_FEW_STEPS = 100
_TRAINED_LOGIT = -2  # a new module's outputs lie about 0, and most of a trained one's far below this
_STEPS_TO_CAPTURE = 500  # from here on a CUDA graph repays its capture


@dataclass
class History:
    steps: int = 0
    validations: list[float] = field(default_factory=list)
    flops: float = 0  # the counted arithmetic of those steps


def train(
    module: nn.Module,
    recipe: Recipe,
    samples: Iterable[Sample],
    *,
    seed: int = 0,
    device: str = "cpu",
    precision: Precision = "auto",
    validate: Callable[[], float] | None = None,
    step: Step | None = None,
    unlabelled: Sequence[Array] = (),
    extra: nn.Module | None = None,
    sampler: type[Crops] = Crops,
    checkpoint: Path | None = None,
    title: str = "training",
) -> History:
    """Train `module` in place on `samples`, whose images are the network's input as they are.

    `validate` scores the module as it stands, higher for better. `step` replaces the recipe's loss with
    any function of a batch, which then also holds crops of `unlabelled`; `extra` is whatever else that
    function trains. A subclass of `Crops` as `sampler` changes how batches are drawn or labelled. Layers with
    no trainable parameter stay frozen, their batch statistics too. Training goes on from `checkpoint` if that
    file exists, and ends with the same weights as without the break.
    """
    whole = nn.ModuleList([module, *([extra] if extra is not None else [])])
    whole.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    channels = next(layer.in_channels for layer in module.modules() if isinstance(layer, nn.Conv2d))
    geometry = measure(module, channels)
    recipe = recipe.but(crop=-(-recipe.crop // geometry.stride) * geometry.stride)
    crops = sampler(samples, recipe, geometry.margin, device, seed)
    if not len(crops.sites):
        raise PorebenchError("the training images have no annotated pores; check them with `porebench data check`")
    others = None
    if len(unlabelled):
        bare = Lazy(lambda image: Sample(image, np.empty((0, 2))), unlabelled)
        others = Crops(bare, recipe.but(stride=recipe.crop), geometry.margin, device, seed + 2**32)

    head = module.get_submodule(geometry.head)
    if recipe.sampler == "dense" and recipe.loss.logits:
        _start_at_prior(module, crops.batch(0))
    precision = choose_precision(precision, device)
    _training_mode(whole)

    def loss_at(index: int, forward: nn.Module) -> Tensor:
        batch = crops.batch(index)._replace(unlabelled=others.batch(index).images if others else None)
        with autocast(device, precision):
            return step(batch) if step else recipe.loss.compute(forward(batch.images).float(), batch.labels)

    with repeatable(device):
        step_flops = _counted_flops(whole, lambda: loss_at(0, module))
    patches = len(crops.grid) if recipe.epochs else 0
    schedule = Schedule.of(recipe, patches=patches, step_flops=step_flops, validated=validate is not None)
    steps = schedule.steps
    if recipe.steps is None and recipe.epochs is None and steps < _FEW_STEPS:
        note(f"{title}: its arithmetic allows only {steps} steps; narrow the network, or use --budget standard")

    if extra is not None and recipe.extra_learning_rate:
        made = [*optimisers(module, recipe, head), torch.optim.Adam(extra.parameters(), recipe.extra_learning_rate)]
    else:
        made = optimisers(whole, recipe, head)
    run = _Run(whole, made, device)
    torch.manual_seed(seed)
    if checkpoint and checkpoint.exists():
        run.resume(checkpoint, title)
    history = run.history
    groups = [(group, group["lr"]) for optimiser in run.optimisers for group in optimiser.param_groups]

    with repeatable(device), ExitStack() as graphs:
        forward = module
        if step is None and _worth_capturing(device, steps):
            forward = graphs.enter_context(graphed(module, crops.batch(0).images, device, precision, title))
        pace, saved = _Pace(title, steps - history.steps, schedule, device), time.monotonic()
        for index in track(range(history.steps, steps), title):
            if schedule.has_stalled(history.validations):
                break
            loss = loss_at(index, forward)
            whole.zero_grad()
            loss.backward()
            loss = loss.detach()  # attached, it would keep the CUDA graphs alive
            rate = schedule.rate(index, history.validations)
            for group, full_rate in groups:
                group["lr"] = full_rate * rate
            for optimiser in run.optimisers:
                optimiser.step()
            history.steps, history.flops = index + 1, (index + 1) * step_flops
            last = history.steps == steps
            if (last or index % 100 == 0) and not loss.isfinite():
                raise PorebenchError(f"{title} diverged by step {index + 1}; lower it with --set learning_rate=X")
            if validate and recipe.validate_every and (last or history.steps % recipe.validate_every == 0):
                history.validations.append(validate())
                if not since_best(history.validations):
                    run.best = copy.deepcopy(module.state_dict())
            pace.tick()
            if checkpoint and time.monotonic() - saved > CHECKPOINT_SECONDS:
                run.save(checkpoint)
                saved = time.monotonic()
    if checkpoint and checkpoint.exists():  # a later stage's break must not cost this one's last steps
        run.save(checkpoint)
    if run.best:
        module.load_state_dict(run.best)
    whole.eval().zero_grad()
    return history


def _counted_flops(module: nn.Module, loss: Callable[[], Tensor]) -> float:
    """Of the convolutions and matrix products in one forward and backward pass. The module is left as it was."""
    state = copy.deepcopy(module.state_dict())
    with FlopCounterMode(display=False) as counter:
        loss().backward()
    module.load_state_dict(state)
    module.zero_grad()
    return float(counter.get_total_flops())


@torch.no_grad()
def _start_at_prior(module: nn.Module, batch: Batch) -> None:
    """Set the output's bias to the labels' log odds, which a short training would be slow to reach.

    A module that has been trained before keeps its own. Unlike a new one, it already expects few pores.
    """
    bias = getattr([layer for layer in module.modules() if list(layer.parameters(False))][-1], "bias", None)
    if bias is not None and bias.requires_grad and module.eval()(batch.images).median() > _TRAINED_LOGIT:
        nn.init.constant_(bias, float(torch.tensor(float(batch.labels.mean())).logit(1e-3)))


def _training_mode(module: nn.Module) -> None:
    module.train()
    for layer in module.modules():
        parameters = list(layer.parameters())
        if parameters and not any(parameter.requires_grad for parameter in parameters):
            layer.eval()


def _worth_capturing(device: str, steps: int) -> bool:
    return device.startswith("cuda") and steps >= _STEPS_TO_CAPTURE


class _Pace:
    """Says once, after the first few seconds, how long a long training will take."""

    def __init__(self, title: str, steps: int, schedule: Schedule, device: str) -> None:
        self.title, self.steps, self.schedule, self.device = title, steps, schedule, device
        self.start, self.done, self.said = 0.0, -1, False

    def tick(self) -> None:
        self.done += 1
        if not self.done:  # the first step also sets up kernels
            self.start = time.monotonic()
        elif not self.said and (elapsed := time.monotonic() - self.start) > 3:
            self.said = True
            if (step_seconds := elapsed / self.done) * self.steps > _LONG_SECONDS:
                note(f"{self.title}: {self._forecast(step_seconds)} on {self.device}")

    def _forecast(self, step_seconds: float) -> str:
        recipe = self.schedule.recipe
        if recipe.schedule == "plateau":  # its limit on steps lies far beyond its end, and would only mislead
            return f"until validation stops improving; 1,000 steps take about {duration(1000 * step_seconds)}"
        bound = "up to" if recipe.patience else "about"
        return f"{self.steps:,} steps, {bound} {duration(self.steps * step_seconds)}"


@dataclass
class _Run:
    """Everything that the remaining steps depend on."""

    module: nn.Module
    optimisers: list[torch.optim.Optimizer]
    device: str
    history: History = field(default_factory=History)
    best: Mapping[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        parts = {"module": self.module.state_dict(), "best": self.best, "random": {"cpu": torch.get_rng_state()}}
        if self.device.startswith("cuda"):
            parts["gpu"] = {"random": torch.cuda.get_rng_state(self.device)}
        for number, optimiser in enumerate(self.optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                parts[f"optimiser {number} {parameter}"] = state
        flat = {f"{part}/{name}": t.cpu().numpy() for part, each in parts.items() for name, t in each.items()}
        save_arrays(path, flat, {"history": json.dumps(asdict(self.history))})

    def resume(self, path: Path, title: str) -> None:
        try:
            arrays, notes = load_arrays(path)
        except Damaged as error:
            note(f"{error}; training from the start")
            return
        parts: dict[str, dict[str, Tensor]] = {}
        for key, array in arrays.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = torch.tensor(array)
        self.module.load_state_dict(parts["module"])
        self.best, self.history = parts.get("best", {}), History(**json.loads(notes["history"]))
        torch.set_rng_state(parts["random"]["cpu"])
        if "gpu" in parts and self.device.startswith("cuda"):
            torch.cuda.set_rng_state(parts["gpu"]["random"], self.device)
        for number, optimiser in enumerate(self.optimisers):
            parameters = [p for group in optimiser.param_groups for p in group["params"]]
            state = {}
            for index, parameter in enumerate(parameters):
                # The fused Adam kernel needs each moment laid out in memory as its parameter is.
                if saved := parts.get(f"optimiser {number} {index}"):
                    state[index] = {
                        name: torch.empty_like(parameter).copy_(t) if t.shape == parameter.shape else t
                        for name, t in saved.items()
                    }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        note(f"{title}: going on from step {self.history.steps:,}")
