"""The validation score that controls a training's learning rate, early stopping and best checkpoint."""

from collections.abc import Sequence

import numpy as np

from ..core.pores import Array, Pores
from ..plugins.detector import Detector, Settings, Training, detections_under

# After this many images, a variant is dropped if it is more than this many points of F behind the best.
ELIMINATION_MARGINS = {4: 0.75, 24: 0.0}


def compute_validation_score(
    detector: Detector, training: Training, images: Sequence[Array], variants: Sequence[Settings]
) -> float:
    """F on the validation `images` under the best of the post-processing `variants`.

    Peak picking and scoring for every variant on every image would cost more than the network. So the images are taken
    in a fixed random order, and variants are eliminated by `ELIMINATION_MARGINS`.
    """
    assert training.score is not None
    order = np.random.default_rng(0).permutation(len(images)).tolist()
    detections: dict[int, list[Pores]] = {index: [] for index in range(len(variants))}  # of the remaining variants
    for image_count, image_index in enumerate(order, 1):
        results = detections_under(detector, images[image_index], [variants[index] for index in detections])
        for found, pores in zip(detections.values(), results, strict=True):
            found.append(pores)
        if training.score_subset and len(detections) > 1 and image_count in ELIMINATION_MARGINS:
            scores = {index: training.score_subset(found, order[:image_count]) for index, found in detections.items()}
            min_score = max(scores.values()) - ELIMINATION_MARGINS[image_count]
            detections = {index: detections[index] for index, score in scores.items() if score >= min_score}
    positions = np.argsort(order)
    return max(training.score([found[position] for position in positions]) for found in detections.values())
