"""The score to beat."""

import numpy as np

from porebench import Array, Detector, Pores, Training, register


@register("chance")
class Chance(Detector):
    """A blind grid at the training set's pore density, or one point per 25 x 25 px without one."""

    needs_training = False
    uses_unlabelled = False
    spacing = 25.0

    def fit(self, training: Training) -> None:
        area, pores = np.sum([(sample.image.size, len(sample.pores)) for sample in training.train], axis=0)
        self.spacing = float(np.sqrt(area / max(int(pores), 1)))

    def detect(self, image: Array) -> Pores:
        y, x = (np.arange(self.spacing / 2, side - 0.5, self.spacing) for side in image.shape)
        return Pores(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))

    @classmethod
    def family(cls) -> str:
        return "chance"
