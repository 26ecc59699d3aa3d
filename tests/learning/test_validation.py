import numpy as np
import pytest

from porebench import Detector, Pores, Training
from porebench.learning.validation import compute_validation_score

VARIANTS = [{"offset": offset} for offset in (0, 3, 2, 7)]
IMAGE_COUNT = 40


class OffsetDetector(Detector):
    """Returns one point at (image value, `offset`)."""

    offset: int = 0
    calls = None

    def detect(self, image):
        self.calls.append(self.offset)
        return Pores([[image.item(), self.offset]])


def score_subset(detections, indices):
    """Best at an offset of 3, 0.5 lower at one of 2, and higher on later images."""
    x, offsets = np.concatenate([pores.xy for pores in detections]).T
    assert x.tolist() == list(indices)
    return np.mean(x - abs(offsets - 3) / 2)


@pytest.mark.parametrize(
    ("subset_scorer", "expected_call_count"),
    [(score_subset, 4 * 4 + 2 * 20 + 1 * 16), (None, len(VARIANTS) * IMAGE_COUNT)],
)
def test_best_variant_is_scored_on_all_images(subset_scorer, expected_call_count):
    detector, images = OffsetDetector(), np.arange(IMAGE_COUNT).reshape(-1, 1, 1)
    detector.calls = []
    training = Training([], score=lambda found: score_subset(found, range(IMAGE_COUNT)), score_subset=subset_scorer)
    assert compute_validation_score(detector, training, images, VARIANTS) == images.mean()
    assert len(detector.calls) == expected_call_count
