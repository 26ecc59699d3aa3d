import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from porebench import PorebenchError, read_image
from porebench.data import images
from porebench.data.images import to_bytes

CASES = Path(__file__).parent / "cases" / "images"
CLEAN = np.asarray(Image.open(CASES / "clean.png"))
WIDE = CLEAN.astype(np.uint16) * 257
FOREIGN = {
    "a.wsq": (b"\xff\xa0\xff\xa8\0\2", "a WSQ image", "dwsq"),
    "b.an2": (b"1.001:120\x1d1.002:0400\x1d", "an ANSI/NIST record", "an2k2txt"),
    "c.EFT": (b"1.01:120\x1d1.02:0201\x1d", "an ANSI/NIST record", "an2k2txt"),
    "d.heic": (b"\0\0\0\x18ftypheic", "a HEIF or AVIF image", "PNG"),
}


def greys(path):
    return to_bytes(read_image(path))


@pytest.mark.parametrize("name", ["orientation6.tif", "with-thumbnail.tif", "offset-32768.tif"])
def test_a_tiff_as_instruments_save_it_has_the_clean_pixels(name):
    assert np.array_equal(read_image(CASES / name), read_image(CASES / "clean.png"))


@pytest.mark.parametrize("tag", range(1, 9))
def test_every_orientation_is_obeyed_in_tiff_and_png(tag):
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(CLEAN).save("a.png", exif=exif)
    Path("deep.png").write_bytes(imagecodecs.png_encode(WIDE))
    Image.open("deep.png").save("deep-turned.png", exif=exif)
    tifffile.imwrite("a.tif", CLEAN, extratags=[(274, "H", 1, tag)])
    shown = np.asarray(ImageOps.exif_transpose(Image.open("a.png")))
    for name in ("a.png", "deep-turned.png", "a.tif"):
        assert np.array_equal(greys(name), shown), name
        assert images.image_shape(name) == shown.shape


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (np.stack([WIDE] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
        (np.stack([CLEAN] * 3), {"photometric": "rgb", "planarconfig": "separate", "compression": "lzw"}),
        (CLEAN / 255, {}),
        ((CLEAN / 255).astype(np.float16), {}),
        (WIDE, {"byteorder": ">", "bigtiff": True, "tile": (64, 64), "compression": "zstd"}),
        (65535 - WIDE, {"photometric": "miniswhite"}),
        (255 - CLEAN, {"photometric": "miniswhite"}),
        (255 - CLEAN, {"colormap": np.stack([np.arange(255, -1, -1, dtype=np.uint16) * 257] * 3)}),
        (np.dstack([0 * CLEAN] * 3 + [255 - CLEAN]), {"photometric": "separated"}),
        (np.dstack([0 * CLEAN] * 3 + [255 - CLEAN]), {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        (np.dstack([CLEAN] * 3 + [0 * CLEAN]), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
    ],
)
def test_a_tiff_of_any_layout_has_the_clean_pixels(pixels, options):
    tifffile.imwrite("a.tif", pixels, **options)
    assert np.array_equal(greys("a.tif"), CLEAN)


def test_tiffs_from_an_office_scanner():
    Image.fromarray(CLEAN > 128).save("fax.tif", compression="group4")
    assert np.array_equal(read_image("fax.tif"), CLEAN > 128)
    for mode in ("L", "RGB", "YCbCr"):
        Image.fromarray(CLEAN).convert(mode).save("photo.tif", compression="jpeg", quality=98)
        assert read_image("photo.tif") == pytest.approx(CLEAN / 255, abs=0.03), mode


def test_a_thumbnail_may_come_first_but_a_second_image_is_refused():
    with tifffile.TiffWriter("first.tif") as file:
        file.write(CLEAN[::2, ::2], subfiletype=1, subifds=1)
        file.write(CLEAN)
    assert np.array_equal(greys("first.tif"), CLEAN)
    for name in ("two.tif", "two.gif", "two.webp"):
        Image.fromarray(CLEAN).save(name, save_all=True, append_images=[Image.fromarray(255 - CLEAN)])
        with pytest.raises(PorebenchError, match="holds several"):
            read_image(name)


def test_what_is_transparent_is_white_at_any_depth():
    hidden = CLEAN == 40
    rgba = np.dstack([WIDE] * 3 + [np.where(hidden, 0, 65535).astype(np.uint16)])
    Path("rgba.png").write_bytes(imagecodecs.png_encode(rgba))
    Path("la.png").write_bytes(imagecodecs.png_encode(rgba[..., 2:].copy()))
    tifffile.imwrite("rgba.tif", rgba, photometric="rgb")
    Image.fromarray(CLEAN).save("key.png", transparency=40)
    Image.fromarray(CLEAN).save("key.gif", transparency=40, optimize=False)
    Image.fromarray(CLEAN).convert("P").save("palette-key.png", transparency=40)
    Image.fromarray(CLEAN).convert("RGB").save("rgb-key.png", transparency=(40, 40, 40))
    Image.fromarray(WIDE).save("deep-key.png", transparency=40 * 257)
    assert hidden.any()
    for file in Path().glob("*.*"):
        assert np.array_equal(greys(file), np.where(hidden, 255, CLEAN)), file


def deep(low, high, dtype=np.uint16):
    tifffile.imwrite("deep.tif", np.round(low + CLEAN / 255 * (high - low)).astype(dtype))
    return read_image("deep.tif")


@pytest.mark.parametrize("full", [255, 1023, 4095, 16383])
def test_the_grey_scale_does_not_jump_at_a_power_of_two(full):
    assert deep(0, 0.977 * full) == pytest.approx(deep(0, 1.007 * full), abs=0.025)


def test_deep_data_has_contrast_and_no_jump_wherever_it_lies():
    for ranges in (
        [(0, high) for high in np.geomspace(200, 65535, 150)],
        [(low, 60000) for low in range(0, 60000, 400)],
    ):
        ends = np.array([(image.min(), image.max()) for image in (deep(*each) for each in ranges)])
        assert np.diff(ends, axis=1).min() > 0.33
        assert np.abs(np.diff(ends, axis=0)).max() < 0.08


def test_data_that_fills_half_its_depth_is_divided_by_the_full_scale():
    for full in (4095, 65535):
        image = deep(0.2 * full, 0.6 * full)
        assert np.array_equal(image, tifffile.imread("deep.tif").astype(np.float32) / np.float32(full))


@pytest.mark.parametrize(("pedestal", "stray"), [(32768, 0), (0, 65535)])
def test_a_dead_or_hot_pixel_does_not_take_the_contrast(pedestal, stray):
    pixels = pedestal + CLEAN.astype(np.uint16) * 4
    pixels[0, 0] = stray
    tifffile.imwrite("a.tif", pixels)
    assert read_image("a.tif").std() > 0.3 * (CLEAN / 255).std()


def test_webp_gif_and_a_pedestal_give_the_clean_files_pores(cli):
    Path("in").mkdir()
    Image.fromarray(CLEAN).save("in/a.webp", lossless=True)
    Image.fromarray(CLEAN).save("in/b.gif")
    cli("detect in --method dog --out out", CASES / "clean.png", CASES / "offset-32768.tif")
    clean = Path("out/clean.csv").read_text()
    assert clean.count("\n") > 150
    assert [Path(f"out/{name}.csv").read_text() for name in ("a", "b", "offset-32768")] == [clean] * 3


def test_a_folders_foreign_files_are_named_with_a_remedy(cli):
    Path("in").mkdir()
    Image.fromarray(CLEAN).save("in/good.png")
    for name, (start, _, _) in FOREIGN.items():
        Path("in", name).write_bytes(start)
    lines = cli("detect in --method dpf --out out", status=1).err.splitlines()
    for name, (_, kind, tool) in FOREIGN.items():
        assert any(f"{name} is {kind}" in line and tool in line for line in lines), name
    assert Path("out/good.csv").exists()

    Image.fromarray(CLEAN).save("in/a.png")
    assert [file.name for file in images.find_images(Path("in"))] == ["a.png", "b.an2", "c.EFT", "d.heic", "good.png"]


def test_a_data_set_names_a_foreign_file_until_it_is_converted(cli, mine):
    (mine / "f1_1.wsq").write_bytes(FOREIGN["a.wsq"][0])
    (mine / "extra.wsq").write_bytes(FOREIGN["a.wsq"][0])
    assert "extra.wsq is a WSQ image" in cli("data add mine mine").err
    (mine / "f1_1.png").unlink()
    assert "f1_1.wsq is a WSQ image" in cli.refused("data add mine mine")


@pytest.mark.parametrize(("name", "kind"), [("nist.wsq", "WSQ"), ("nist-slaps.an2k", "ANSI/NIST")])
def test_real_containers_are_named(name, kind, real):
    with pytest.raises(PorebenchError, match=f"is an? {kind}"):
        read_image(Path(real, "containers", name))


def test_a_plain_image_loads_no_other_decoder():
    code = f"import sys, porebench; porebench.read_image({str(CASES / 'clean.png')!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "PIL" in loaded and not {"tifffile", "imagecodecs", "cv2", "scipy"} & set(loaded)
