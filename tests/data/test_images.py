import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from porebench import PorebenchError, read_image
from porebench.data.images import as_image, to_bytes


@pytest.fixture
def grey(finger):
    return to_bytes(finger().image)


def test_every_format_and_depth_gives_the_clean_files_pores(cli, grey):
    folder = Path("Fingerabdrücke 指紋")
    folder.mkdir()
    picture, wide = Image.fromarray(grey), grey.astype(np.uint16)
    shuffled = Image.fromarray(255 - grey).convert("P")
    shuffled.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    files = {f"{suffix}.{suffix}": picture for suffix in ("png", "BMP", "Tif", "pgm", "jp2")}
    files |= {f"{mode}.png": picture.convert(mode) for mode in ("RGB", "RGBA", "LA")} | {"palette.png": shuffled}
    files |= {f"16-{suffix}.{suffix}": Image.fromarray(wide * 257) for suffix in ("png", "tiff", "pgm", "jp2")}
    files |= {"12-bit.png": Image.fromarray(np.round(grey / 255 * 4095).astype(np.uint16))}
    files |= {"float.tif": Image.fromarray(grey.astype(np.float32) / 255)}
    for name, image in files.items():
        image.save(folder / name)
    cv2.imencode(".png", np.dstack([wide * 257] * 3))[1].tofile(folder / "16-colour.png")
    picture.save(folder / "photo.JPEG", quality=98)
    for stray in (".DS_Store", "Thumbs.db", "._png.png"):
        (folder / stray).write_bytes(b"\0\5")

    cli("detect --method dpf --out out", folder)
    assert len(list(Path("out").glob("*.csv"))) == len(files) + 2
    for name in [*files, "16-colour.png"]:
        assert read_image(folder / name) == pytest.approx(grey / 255, abs=2e-4), name
        assert Path("out", name).with_suffix(".csv").read_text() == Path("out/png.csv").read_text(), name
    assert read_image(folder / "photo.JPEG") == pytest.approx(grey / 255, abs=0.03)


def test_twelve_bit_colour_keeps_its_depth(grey):
    cv2.imwrite("deep.png", np.dstack([np.round(grey / 255 * 4095).astype(np.uint16)] * 3))
    assert read_image("deep.png") == pytest.approx(grey / 255, abs=2e-4)


def test_an_image_is_read_the_way_up_that_it_is_shown(grey):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(grey)).save("turned.png", exif=exif)
    assert to_bytes(read_image("turned.png")).tolist() == grey.tolist()


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif", "pgm", "jp2"])
def test_a_truncated_image_is_one_clear_line(cli, grey, suffix):
    Image.fromarray(grey).save(path := Path(f"cut.{suffix}"))
    path.write_bytes(path.read_bytes()[:3000])
    message = cli.refused(f"detect {path} --method dpf --out out")
    assert path.name in message and "damaged" in message


@pytest.mark.parametrize("side", [10_001, 40_000])
def test_a_huge_image_is_refused_from_its_header(cli, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    assert "100 megapixels" in cli.refused("detect huge.png --method dpf --out out")


def test_arrays_of_any_usual_depth(grey):
    for array in (
        grey,
        grey / 255,
        grey.astype(float),
        grey.astype(int),
        grey[..., None],
        grey.astype(np.uint16) * 257,
    ):
        assert as_image(array) == pytest.approx(grey / 255, abs=1e-6)


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.full((9, 9), np.nan), "NaN"), (np.zeros((3, 9, 9)), "shape"), (np.full((9, 9), -1.0), "negative")],
)
def test_an_array_that_is_no_image_is_refused(array, cause):
    with pytest.raises(PorebenchError, match=cause):
        as_image(array)
