"""A model as an ONNX file, whose metadata says how to get from an image to its input, and from its map to points."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from ..core.errors import PorebenchError, one_line
from ..core.files import PathLike, write_whole
from ..core.pores import Array
from ..data.generator.looks import SCANNERS
from ..data.generator.prints import fingerprint
from ..imaging.ridges import blur, evened, local_contrast
from ..imaging.runtime import Session
from ..learning.checkpoint import Checkpoint
from ..learning.export import Graph, graph_of
from ..learning.mapper import apply_transform
from ..learning.network import Network
from ..plugins.maps import MapDetector
from .models import Model, load_model
from .outputs import require_own

FORMAT = 1  # of the metadata
_PRODUCER = "porebench"
_SHARPENING_SIGMA = 1.5  # px
_PROBE = (160, 224)  # an image of another size than the graph is traced on
_TOLERANCE = 2e-3  # of the largest value
_LONGEST_PERIOD = 500  # px


class _Input(NamedTuple):
    """How a detector's view follows from the image: a preparation, sharpened, and then scaled for each channel."""

    preparation: str
    sharpen: float
    gains: list[float]
    offsets: list[float]
    pixels: Array  # the probe image after the first two, as the graph takes it


def export_onnx(out: PathLike, model: Model | None = None) -> Path:
    """Write the network of a `load_model` result, by default the shipped one, to the ONNX file `out`."""
    path = Path(out)
    if path.suffix.lower() != ".onnx":
        raise PorebenchError(f"--out {path} must end in .onnx")
    require_own(path, _is_exported, "an ONNX file")
    model = (model or load_model(device="cpu")).unwrapped()
    detector = _exportable(model)
    probe = fingerprint(0, _PROBE, SCANNERS[1200]).image
    steps = _input_of(detector, probe)
    probe_input = detector.view(probe).pixels
    if isinstance(detector, Checkpoint):
        module, logits, floor = detector.mapper.module, False, 0.0  # its own floor differs from image to image
        expected_map = detector.under({"precision": "fp32"}).respond(probe_input)
    else:
        transform = detector.select_transform(None)
        module, logits, floor = apply_transform(detector.net, transform), detector.gives_logits(), detector.floor
        expected_map = detector.under({"precision": "fp32"}).compute_map(probe_input, transform)
    graph = graph_of(module, logits=logits, gains=steps.gains, offsets=steps.offsets)
    _check(graph, steps.pixels, expected_map)

    rule = detector.readout_rule(floor)
    facts = {"porebench_format": FORMAT, "method": detector.name, "licence": model.licence}
    facts |= _resampling(detector, model.period) | {"preparation": steps.preparation, "sharpen": steps.sharpen}
    facts |= {"stride": graph.geometry.stride, "margin": graph.geometry.margin, "readout": rule.kind}
    facts |= {"window": rule.window, "box": rule.box, "iou": rule.iou, "level": rule.level, "floor": floor}
    facts["halo"] = "" if graph.geometry.halo is None else graph.geometry.halo
    facts["threshold"] = floor if model.threshold is None else model.threshold
    proto = onnx.load_from_string(graph.content)
    proto.producer_name, proto.producer_version = _PRODUCER, version("porebench")
    proto.doc_string = "A sweat pore detector. porebench's docs/onnx.md explains its metadata, with a whole program."
    onnx.helper.set_model_props(proto, {name: str(value) for name, value in facts.items()})
    write_whole(path, proto.SerializeToString())
    return path


def _is_exported(path: Path) -> bool:
    try:
        return bool(onnx.load(path, load_external_data=False).producer_name == _PRODUCER)
    except Exception:  # protobuf's errors, or the system's
        return False


def _exportable(model: Model) -> Network | Checkpoint:
    detector = model.detector
    if not isinstance(detector, Network | Checkpoint):
        raise PorebenchError(f"{detector.name} is no network, so it has no ONNX form; name a network's file or run")
    plain = Network if isinstance(detector, Network) else Checkpoint
    for step in ("detect", "detect_under", "respond", "read_out"):
        if getattr(type(detector), step) is not getattr(plain, step):
            raise PorebenchError(f"{detector.name} has its own {step}(), which ONNX cannot hold; use it from Python")
    if detector.tile:
        raise PorebenchError(f"{detector.name} looks at separate tiles, and the ONNX file does not; --set tile=none")
    return detector


def _input_of(detector: MapDetector, probe: Array) -> _Input:
    """Found by trying the preparations that the manual describes, since a plugin may override `view` with anything."""
    preparations: dict[str, Callable[[Array], Array]] = {"none": lambda image: image, "evened": evened}
    if detector.normalise and detector.period:
        preparations["contrast"] = lambda image: local_contrast(image, detector.period)[0]
    seen = np.atleast_3d(detector.view(probe).pixels)
    channels = seen.reshape(-1, seen.shape[2]).astype(np.float64)
    for name, prepare in preparations.items() if seen.shape[:2] == probe.shape else ():
        base = prepare(probe)
        detail = base - blur(base, _SHARPENING_SIGMA)
        terms = np.column_stack([base.ravel(), detail.ravel(), np.ones(base.size)])
        gains, details, offsets = np.linalg.lstsq(terms, channels)[0].round(6)
        sharpen = round(float(details[0] / gains[0]), 4) + 0.0 if gains[0] else 0.0
        pixels = base + sharpen * detail
        if _agrees(pixels[..., None] * gains + offsets, seen):
            return _Input(name, sharpen, gains.tolist(), offsets.tolist(), pixels)
    raise PorebenchError(f"{detector.name} prepares its input in a way that ONNX cannot hold; use it from Python")


def _resampling(detector: MapDetector, fixed_period: float | None) -> dict[str, float]:
    """The ridge periods that the detector takes as they are, and the one that it brings others to. 0 is for none."""
    if not detector.normalise:
        return {"period": 0, "period_min": 0, "period_max": 0}
    periods = np.arange(100, 100 * _LONGEST_PERIOD) / 100
    native = [period for period in periods.tolist() if detector.scale_of(period) == 1]
    wanted = round(detector.scale_of(_LONGEST_PERIOD) * _LONGEST_PERIOD, 6)
    if fixed_period:
        return {"period": wanted, "period_min": 0, "period_max": 0}
    return {"period": wanted, "period_min": min(native), "period_max": max(native)}


def _check(graph: Graph, pixels: Array, expected: Array) -> None:
    """Tracing can fix a size or a branch without a word, so the graph must give the detector's own map."""
    padded = np.pad(pixels, graph.geometry.margin, "reflect")
    problem = "it gives another map"
    try:
        if _agrees(Session(graph.content, threads=1)(padded[None])[0, 0], expected):
            return
    except Exception as error:  # ONNX Runtime's errors share no class
        problem = one_line(error)[:160]
    raise PorebenchError(f"this network does not work as ONNX at every size ({problem}); use it from Python")


def _agrees(values: Array, expected: Array) -> bool:
    return values.shape == expected.shape and np.abs(values - expected).max() <= _TOLERANCE * np.abs(expected).max()
