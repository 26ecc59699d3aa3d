"""Write the 8-bit ONNX form of the shipped weights, which `detect` runs on a CPU."""

import tempfile
from pathlib import Path

import click
import onnx
from onnxruntime.quantization import CalibrationDataReader, CalibrationMethod, QuantType, quantize_static

from porebench import Array, evened, export_onnx, load_model
from porebench.api.models import Model
from porebench.imaging.runtime import INPUT
from porebench_methods.fastpore_shipped import QUANTISED

from training_prints import prints

CALIBRATION_IMAGES = 32
KEPT_PERCENT = 99.999  # of a layer's values lie in its 8-bit range. This gave the maps nearest to fp32 on R4.


class _TrainingPrints(CalibrationDataReader):  # type: ignore[misc]
    """The images on which the range of each layer's values is measured."""

    def __init__(self) -> None:
        self.batches = ({INPUT: evened(each.image)[None, None]} for each in prints(CALIBRATION_IMAGES))

    def get_next(self) -> dict[str, Array] | None:
        return next(self.batches, None)


def quantise(model: Model, out: Path) -> None:
    """The first and last convolutions stay in fp32, so that faint greys count and peaks do not tie."""
    with tempfile.TemporaryDirectory() as folder:
        exported = export_onnx(Path(folder, "fp32.onnx"), model)
        first, *_, last = (node.name for node in onnx.load(exported).graph.node if node.op_type == "Conv")
        quantize_static(
            exported,
            out,
            _TrainingPrints(),
            op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
            nodes_to_exclude=[first, last],
            calibrate_method=CalibrationMethod.Percentile,
            extra_options={"CalibPercentile": KEPT_PERCENT},
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,  # weights of 7 bits: with 8, the sums overflow on processors without VNNI
        )


@click.command(help=__doc__)
@click.option("--out", type=Path, default=QUANTISED)
def main(out: Path) -> None:
    quantise(load_model(device="cpu"), out)


if __name__ == "__main__":
    main()
