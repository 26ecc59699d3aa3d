"""Finding pores: from an array to points, `porebench detect`, and the commands that make its models."""

import shutil
from pathlib import Path

import numpy as np
import torch
from timing import L3SF, cold, command, fingerprint, plain_baseline, python, report, timed
from torch import nn

import porebench
from porebench import Pores, Training
from porebench.data.images import to_bytes, write_image
from porebench.data.points import write_points
from porebench.learning.devices import choose_precision
from porebench.plugins.registry import Registry

PLAIN = "the plain baseline network alone"


def inference():
    samples = [fingerprint(seed, (256, 256)) for seed in range(8)]
    baseline = Registry().get("baseline").create("quick", {"steps": 100})
    baseline.fit(Training(samples))
    images = {"320 x 240": fingerprint(20, (240, 320)).image, "512 x 512": fingerprint(21, (512, 512)).image}
    images["1,000 x 1,000"] = fingerprint(22, (1000, 1000), 1000).image
    if L3SF:
        images["L3-SF, 512 x 512"] = porebench.read_image(next(L3SF.rglob("R5/11_whorl.jpg")))
    for name, image in images.items():
        alone, pixels = _plain_seconds(image), to_bytes(image)
        seconds = timed(lambda i=image: baseline.detect(i))
        report("inference", f"baseline, image to points, {name}", seconds, alone, PLAIN)
        seconds = timed(lambda p=pixels: porebench.detect(p), 15)
        report("inference", f"shipped fastpore, array to points, {name}", seconds, alone, PLAIN)

    half = choose_precision("auto", "cpu") == "bf16"
    best = 0
    for channels, side in ((64, 128), (128, 128), (256, 96), (512, 64)):
        layer = nn.Conv2d(channels, channels, 3).to(
            torch.bfloat16 if half else torch.float32, memory_format=torch.channels_last
        )
        x = torch.randn(1, channels, side, side).to(layer.weight.dtype, memory_format=torch.channels_last)
        with torch.no_grad():
            best = max(best, 18 * channels**2 * (side - 2) ** 2 / timed(lambda layer=layer, x=x: layer(x)))
    for name in ("deeprespore", "su"):
        detector = Registry().get(name).create("standard", {})
        detector.use(detector.module())
        image = images["320 x 240"]
        detector.pore_map(image[:16, :16])
        work = 2 * image.size * sum(p.numel() for p in detector.net.parameters() if p.ndim == 4)
        against = f"its arithmetic at the best convolution rate, {best / 1e9:.0f} GFLOP/s"
        seconds = timed(lambda d=detector, i=image: d.pore_map(i), 1, warm=False)
        report("inference", f"{name} at full width, 320 x 240", seconds, work / best, against)


def detection():
    tile = fingerprint(30, (1000, 1000)).image
    write_image(Path("large.png"), np.tile(tile, (5, 5)))
    write_image(Path("one.png"), tile[:240, :320])
    command("detect one.png --out found", "320 x 240")
    usage, torch_alone = cold("detect one.png --out found", 5), python("-c", "import torch", repeats=5)
    what = "detect on one 320 x 240 image from a cold start"
    report("targets", what, usage.seconds, torch_alone.seconds, 'python -c "import torch"', usage.megabytes)
    command("detect large.png --out found", "5,000 x 5,000")
    for count in (500, 5000):
        _folder(f"many-{count}", [tile[:128, :128]], count)
        command(f"detect many-{count} --out found-{count}", f"{count:,} images of 128 x 128")


def folders():
    """Whole fingers as a user has them: in a folder, from a cold start."""
    fingers = [fingerprint(40 + seed, (1000, 1000), 1000).image for seed in range(4)]
    _folder("fingers", fingers, 200)
    _folder("few", fingers, 20)
    usage = cold("detect fingers --out found")
    what = "detect on 200 whole fingers of 1,000 x 1,000 at 1000 dpi, for each image"
    report("targets", what, usage.seconds / 200, _plain_seconds(fingers[0]), PLAIN, usage.megabytes)
    formats = [f"--format {name}" for name in ("napari", "imagej", "labelme", "cvat", "polyu")]
    for number, options in enumerate(["", "--measure", "--overlay", *formats, "--method dog", "--method dpf"]):
        command(f"detect few --out found-{number} {options}".strip(), "20 images of 1,000 x 1,000")


def filter_memory():
    write_image(Path("huge.png"), np.tile(to_bytes(fingerprint(40, (1000, 1000), 1000).image), (9, 9)))
    for method in ("dog", "dpf"):
        usage = cold(f"detect huge.png --method {method} --out {method}")
        report("targets", f"detect --method {method} on 9,000 x 9,000", usage.seconds, memory=usage.megabytes)


def own_scanner():
    """From a few annotated images to a model file, its points and its ONNX form."""
    for seed in range(6):
        made = fingerprint(50 + seed, (240, 320))
        write_image(Path(f"annotated/{seed}.png"), made.image)
        write_points(Path(f"annotated/{seed}.csv"), Pores(made.pores), "truth")
    command("fit --data annotated --method dog --out dog.model", "6 images of 320 x 240")
    command("fit --data annotated --start shipped --out scanner.model", "6 images of 320 x 240")
    command("detect annotated/0.png --model scanner.model --out tuned", "320 x 240")
    command("detect annotated/0.png --measure --out measured", "320 x 240")
    command("export onnx --out shipped.onnx")
    command("export onnx scanner.model --out scanner.onnx")


def _folder(name, images, count):
    """`count` files, which are copies of `images` in turn."""
    for number in range(count):
        if number < len(images):
            write_image(Path(f"{name}/{number}.png"), images[number])
        else:
            shutil.copyfile(f"{name}/{number % len(images)}.png", f"{name}/{number}.png")


def _plain_seconds(image):
    plain = plain_baseline().eval()
    with torch.no_grad():
        return timed(lambda: plain(torch.tensor(image)[None, None]), 3)


SECTIONS = (inference, detection, folders, filter_memory, own_scanner)
