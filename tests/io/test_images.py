"""Image files as cameras and editors write them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import sortal
from sortal.io import images
from tests.helpers import draw_shapes, results, run

pytestmark = pytest.mark.usefixtures("quick_tree")


@pytest.fixture(scope="module")
def picture():
    down, across = np.mgrid[:48, :64]
    return Image.fromarray(np.dstack([4 * across, 5 * down, 250 - 3 * across]).astype(np.uint8))


def difference(file, twin):
    """The mean difference between a file as decoded and its twin, in levels of 255."""
    decoded = images.decode(Path(file), 224)
    assert (decoded.mode, decoded.width > decoded.height) == ("RGB", twin.width > twin.height)
    return np.abs(np.asarray(decoded.resize(twin.size), float) - twin.convert("RGB")).mean()


def test_exif_rotation(picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save("turned.jpg", exif=exif)
    assert difference("turned.jpg", picture) < 3


@pytest.mark.parametrize("exif", [b"II*\0\x08\0\0\0\xff\xff junk", b"no header at all"])
def test_damaged_exif(picture, exif):
    picture.save("odd.jpg", exif=b"Exif\0\0" + exif)
    (batch,) = images.for_each(lambda f: difference(f, picture), [Path("odd.jpg")], [0], {})
    assert batch[0] < 3


@pytest.mark.parametrize("white", [65535, 4095])
def test_deep_grey_is_scaled(picture, white):
    grey = picture.convert("L")
    Image.fromarray((np.asarray(grey) / 255 * white).astype(np.uint16)).save("deep.png")
    assert difference("deep.png", grey) < 1


def deep(values, name="deep.tif"):
    Image.fromarray(values).save(name)
    return np.asarray(images.decode(Path(name), 224), float)


RAMP = np.linspace(0, 1, 64 * 48, dtype=np.float32).reshape(48, 64)


@pytest.mark.parametrize(
    ("dtype", "name", "maxima"),
    [
        (np.float32, "deep.tif", np.geomspace(0.02, 1e5, 320)),
        (np.float32, "deep.tif", -np.geomspace(0.5, 2000, 170)),
        (np.uint16, "deep.png", np.geomspace(200, 65_535, 120)),
    ],
)
def test_like_deep_images_look_alike(dtype, name, maxima):
    shown = np.stack([deep((RAMP * most).astype(dtype), name) for most in maxima])
    assert np.abs(np.diff(shown, axis=0)).max() <= 0.06 * 255  # as the values do, by 5%
    assert np.ptp(shown, axis=(1, 2, 3)).min() > 120


@pytest.mark.parametrize("odd", [65_535, -9999, np.nan, np.inf, np.finfo(np.float32).min])
def test_one_odd_pixel_changes_no_other(odd):
    spoiled = 4000 * RAMP
    spoiled[0, 0] = odd
    assert np.abs(deep(spoiled) - deep(4000 * RAMP))[1:].max() <= 1


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_blank_deep_image_is_black(value):
    assert not deep(np.full_like(RAMP, value)).any()


@pytest.mark.parametrize(
    ("mode", "name"),
    [("CMYK", "a.jpg"), ("P", "a.png"), ("P", "a.gif"), ("L", "a.jpg"), ("RGBA", "a.webp")],
)
def test_other_modes_are_close_to_their_twin(picture, mode, name):
    twin = picture.convert("L") if mode == "L" else picture
    twin.resize((160, 120)).convert(mode, palette=Image.Palette.ADAPTIVE).save(name)
    assert difference(name, twin) < 5


@pytest.mark.parametrize(("ink", "paper"), [("black", "white"), ("white", "black")])
def test_drawings_on_transparency_stay_visible(ink, paper):
    clear, twin = Image.new("RGBA", (40, 30), ink), Image.new("RGB", (40, 30), paper)
    clear.putalpha(0)
    for image in (clear, twin):
        ImageDraw.Draw(image).ellipse((5, 5, 25, 25), fill=ink)
    clear.save("drawing.png")
    assert difference("drawing.png", twin) == 0


def test_too_many_pixels_are_refused_before_decoding():
    Path("vast.ppm").write_bytes(b"P5 13000 13000 255 ")
    skipped = {}
    assert not list(
        images.for_each(lambda f: images.decode(f, 28), [Path("vast.ppm")], [0], skipped)
    )
    assert skipped == {0: "larger than 150 megapixels"}


@pytest.mark.filterwarnings("default:Skipped")
@pytest.mark.parametrize("source", ["photos", "photos.zip"])
def test_a_folder_as_people_keep_it(source, picture, monkeypatch, capsys):
    monkeypatch.setattr("sortal.cluster.images.MIN_STEPS", 20)
    shapes, y = draw_shapes(90, (32, 32))
    names = [f"kind {kind}/{number:02}.png" for number, kind in enumerate(y)]
    for number, odd in enumerate(["café 😀.PNG", "it's [1], (2).JPG", "=1+1 &amp;.png"]):
        names[number] = f"kind {y[number]}/{odd}"
    for name, shape in zip(names, shapes, strict=True):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 * shape).astype(np.uint8)).save(Path("photos", name))
    picture.save("whole.jpg")
    content = Path("whole.jpg").read_bytes()
    junk = {"half.jpg": content[:-200], "empty.png": b"", ".DS_Store": b"\0", "notes.txt": b"hello"}
    for name, bad in (junk | {"fake.jpg": b"hello"}).items():
        Path("photos/kind 1", name).write_bytes(bad)
    shutil.make_archive("photos", "zip", "photos")

    run(f"cluster {source} -o out -k 3 --encoder pixels --truth folder")
    assert "accuracy 100.0%" in capsys.readouterr().out
    assert results()["id"].to_list() == sorted(names)
    reasons = {Path(id).name: why for id, why in sortal.read_table("out/skipped.csv").rows()}
    assert "truncated" in reasons.pop("half.jpg")
    assert reasons == {
        ".DS_Store": "a hidden file",
        "empty.png": "an empty file",
        "fake.jpg": "not an image in a format that sortal reads",
        "notes.txt": "not an image",
    }
    run(f"predict out/model.sortal {source} -o again.csv")
    assert results("again.csv").equals(results())
