"""A training's passes as CUDA graphs: small networks otherwise wait on kernel launches."""

import copy
import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ..core.console import note
from ..core.errors import one_line
from .devices import Precision, autocast


@contextmanager
def graphed(module: nn.Module, images: Tensor, device: str, precision: Precision, title: str) -> Iterator[nn.Module]:
    """`module` with its forward and backward passes captured, or as it is where they cannot be.

    `device` must be the current one. The graphs are freed at the end, so keep no output that is still attached.
    """
    wrapper = nn.Sequential(module)
    try:
        if problem := _capture(wrapper, images, device, precision):
            note(f"{title}: going on without CUDA graphs, which is slower ({problem})")
            _free(wrapper)
        yield wrapper
    finally:
        _free(wrapper)


def _capture(wrapper: nn.Module, images: Tensor, device: str, precision: Precision) -> str | None:
    """Replace `wrapper.forward` by graphs, and return what went wrong if that fails."""
    state, random = copy.deepcopy(wrapper.state_dict()), torch.cuda.get_rng_state(device)
    stream, generator = torch.cuda.current_stream(), torch.cuda.default_generators[torch.cuda.current_device()]
    spare_generator = generator.clone_state()
    # torch keeps one capture stream for the whole process, on whichever GPU captured first.
    shared = torch.cuda.graph.default_capture_stream
    if shared is not None and shared.device != stream.device:
        torch.cuda.graph.default_capture_stream = None
    problem = None
    try:
        with _no_collection(), autocast(device, precision), warnings.catch_warnings():
            # torch warns of its own doing: it keeps the outputs of its warm-up, which ran on another stream.
            warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
            torch.cuda.make_graphed_callables(wrapper, (images.clone(),), allow_unused_input=True)
    except Exception as error:  # a fault of the module itself shows again in the first eager step
        problem = one_line(error)[:120]
        # A broken capture leaves its stream current, and the generator in its capturing mode.
        torch.cuda.set_stream(stream)
        torch.cuda.graph.default_capture_stream = None
        generator.graphsafe_set_state(spare_generator)
    wrapper.load_state_dict(state)  # the warm-up passes moved the batch statistics
    torch.cuda.set_rng_state(random, device)
    return problem


@contextmanager
def _no_collection() -> Iterator[None]:
    """Collect garbage now and not meanwhile: freeing an old graph during a capture breaks the capture."""
    gc.collect()
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _free(wrapper: nn.Module) -> None:
    """torch leaves the graphs in reference cycles, and the gradients point into their memory."""
    vars(wrapper).pop("forward", None)
    wrapper.zero_grad()
    gc.collect()
    torch.cuda.empty_cache()
