"""How the shipped weights see an image, whether torch or ONNX Runtime runs them."""

from porebench import Array, View, evened, scaled

NATIVE_PERIODS = (13, 37)  # px: any adult's finger at 1000 to 1200 dpi, which is never resampled
RESAMPLED_PERIOD = 25  # px: what other ridges are brought to


class AnySensorView:
    """An image's own pixels, with its contrast evened out at one fixed scale."""

    def scale_of(self, period: float | None) -> float:
        if period is None or NATIVE_PERIODS[0] <= period <= NATIVE_PERIODS[1]:
            return 1
        return RESAMPLED_PERIOD / period

    def view(self, image: Array, scale: float = 1) -> View:
        return View(evened(scaled(image, scale)), image.shape)
