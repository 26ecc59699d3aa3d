"""One validation during `standard` training, without the network's own time, beside that of release 0.2.0."""

from functools import partial

import numpy as np
from timing import L3SF, fingerprint, report, timed

from porebench import Lazy, Pores, Training
from porebench.learning.validation import compute_validation_score
from porebench.plugins.registry import Registry
from porebench.runs.splits import ResolvedProtocol
from porebench.scoring.criteria import Criterion
from porebench.scoring.curves import Truth, Yardstick

IMAGE_COUNT = 148
SCORER = Yardstick(Criterion.parse("bidirectional"), 8)


def apply_released_nms(pore_map, side, iou, floor):
    """`peaks.box_nms` as in 0.2.0."""
    rows, columns = np.divmod(np.flatnonzero(pore_map > floor), pore_map.shape[1])
    scores = pore_map[rows, columns]
    order = np.argsort(-scores, kind="stable")
    lengths = side - np.abs(np.arange(1 - side, side))
    footprint = np.outer(lengths, lengths) / (2 * side**2 - np.outer(lengths, lengths)) > iou
    suppressed = np.zeros((pore_map.shape[0] + 2 * side, pore_map.shape[1] + 2 * side), bool)
    row_length, is_suppressed, kept = suppressed.shape[1], suppressed.ravel().data, []
    for rank, index in enumerate(((rows + side - 1) * row_length + columns + side - 1)[order].tolist()):
        if not is_suppressed[index]:
            kept.append(rank)
            y, x = divmod(index, row_length)
            suppressed[y - side + 1 : y + side, x - side + 1 : x + side] |= footprint
    return Pores(np.column_stack([columns[order[kept]], rows[order[kept]]]), scores[order[kept]])


def compute_released_score(detector, training):
    """As in 0.2.0: every image is read again, and scored under every IoU."""
    pore_maps = [detector.pore_map(sample.image) for sample in training.validation]
    return max(
        training.score([apply_released_nms(each, detector.box_side(), iou, detector.floor) for each in pore_maps])
        for iou in detector.tune["iou"]
    )


def load_split():
    """The name of the data, and its training and validation samples."""
    if L3SF:
        [split] = ResolvedProtocol("L3SF", {"l3sf": L3SF}).chosen(5)
        return "L3-SF", *(Lazy(lambda item: item.load(), items) for items in (split.train, split.validation))
    samples = [fingerprint(seed, (512, 512)) for seed in range(IMAGE_COUNT + 20)]
    return "generated", samples[IMAGE_COUNT:], samples[:IMAGE_COUNT]


def cache_pore_maps(detector, images):
    """Replace the network by a lookup of its outputs, keyed by the middle row of the input."""
    inputs = (detector.whole_view(image).pixels for image in images)
    pore_maps = {pixels[len(pixels) // 2].tobytes(): detector.respond(pixels) for pixels in inputs}
    detector.respond = lambda pixels: pore_maps[pixels[len(pixels) // 2].tobytes()]


def time_validation():
    data_name, train, validation = load_split()
    images, truths = zip(*((each.image, Truth(each.pores, each.image.shape)) for each in validation), strict=True)
    training = Training(
        train,
        validation,
        score=lambda found: SCORER.best(found, truths)[1],
        score_subset=lambda found, indices: SCORER.best(found, [truths[index] for index in indices])[1],
    )
    for name in ("baseline", "dahia"):
        detector = Registry().get(name).create("quick", {})
        detector.fit(training)
        cache_pore_maps(detector, images)
        variants = [{"iou": iou} for iou in detector.tune["iou"]]
        current = partial(compute_validation_score, detector, training, images, variants)
        released = partial(compute_released_score, detector, training)
        title = f"{name}, {IMAGE_COUNT} {data_name} images, to F {current():.2f}"
        report("validation", title, timed(current, 3, warm=False), *time_released(released))


def time_released(compute_score):
    scores = []
    return timed(lambda: scores.append(compute_score()), 1, warm=False), f"0.2.0, to F {scores[0]:.2f}"


SECTIONS = (time_validation,)
