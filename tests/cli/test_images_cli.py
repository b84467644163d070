"""fgraph denoise and segment, on the kinds of file that people have."""

import numpy as np
import pytest
from image_cases import error, scene
from PIL import Image

from fgraph.cli import main

pytestmark = pytest.mark.usefixtures("compiled")
RED, GREEN, BLUE = COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
def test_denoising_keeps_the_mode(mode, capsys):
    def as_image(pixels):
        wide = mode == "I;16"
        return Image.fromarray(pixels[..., 0] * np.uint16(257)) if wide else Image.fromarray(pixels).convert(mode)

    clean, noisy = as_image(scene()[1]), as_image(scene(noise=15)[1])
    noisy.save("in.png")
    assert main(["denoise", "in.png", "-o", "out.png", "--levels", "32"]) == 0
    assert "wrote out.png (alpha-expansion, approximate, energy" in capsys.readouterr().out
    with Image.open("out.png") as result:
        assert result.mode == mode and error(result, np.asarray(clean)) < 0.6 * error(noisy, np.asarray(clean))


@pytest.mark.parametrize(("loss", "mode"), [("map", "1"), ("mpm", "1"), ("mean", "L")])
def test_a_black_and_white_image_with_a_mask(loss, mode):
    clean, known = scene()[0] > 0, np.ones((40, 50), bool)
    known[17:23, 12:18] = False
    Image.fromarray(clean & known).save("in.png")
    Image.fromarray(known).save("mask.png")
    assert main(["denoise", "in.png", "-o", "out.png", "--mask", "mask.png", "--loss", loss]) == 0
    with Image.open("out.png") as result:
        assert result.mode == mode and ((np.asarray(result.convert("L")) > 127) == clean).mean() > 0.995


def test_a_photograph_is_turned_the_way_that_viewers_show_it():
    image, exif = Image.fromarray(scene()[1]), Image.Exif()
    exif[0x0112] = 6
    image.save("in.jpg", exif=exif)
    assert main(["denoise", "in.jpg", "-o", "out.TIF", "--levels", "4"]) == 0
    with Image.open("out.TIF") as result:
        assert result.size == image.size[::-1]


@pytest.mark.parametrize("ground", ["black", "white", "transparent", "the image", "palette"])
def test_scribbles_on_any_ground(ground):
    labels, image = scene(noise=10)
    marked = np.zeros(labels.shape, bool)
    marked[20] = True
    under = image if ground == "the image" else np.full_like(image, 255 * (ground == "white"))
    strokes = np.where(marked[..., None], COLOURS[labels], under)
    strokes = Image.fromarray(np.dstack([strokes, np.uint8(255) * marked]) if ground == "transparent" else strokes)
    (strokes.quantize(4) if ground == "palette" else strokes).save("strokes.png")
    Image.fromarray(image).save("in.png")
    assert main(["segment", "in.png", "strokes.png", "-o", "out.png", "--smoothness", "5"]) == 0
    with Image.open("out.png") as result:
        assert (np.asarray(result.convert("RGB")) == COLOURS[labels]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("denoise absent.png -o out.jpg", "absent.png: No such file"),
        ("denoise text.png -o out.jpg", "text.png: it is not an image"),
        ("denoise cut.png -o out.jpg", "cut.png: "),
        ("denoise in.png -o out.docx", "suffix of an image format"),
        ("denoise in.png -o out.jpg --mask small.png", "it is 3 x 2 pixels, but the image is 50 x 40"),
        ("denoise in.png -o out.jpg --levels 1", "levels must be"),
        ("denoise small.png -o out.jpg", "use .png"),
        ("denoise small.png -o absent/out.png", "No such file"),
        ("segment in.png in.png -o out.jpg", "flat colours, but has 0"),
        ("segment in.png lossy.jpg -o out.jpg", "hard brush"),
    ],
)
def test_a_mistake_gets_one_line_and_spoils_no_file(arguments, message, capsys, tmp_path):
    Image.fromarray(scene(noise=5)[1]).save("in.png")
    Image.fromarray(scene()[1]).save("lossy.jpg")
    Image.new("RGBA", (3, 2)).save("small.png")
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "cut.png").write_bytes((tmp_path / "in.png").read_bytes()[:200])
    (tmp_path / "out.jpg").write_text("precious")
    before = set(tmp_path.iterdir())
    assert main(arguments.split()) == 1
    complaint = capsys.readouterr().err
    assert message in complaint and complaint.count("\n") == 1
    assert (tmp_path / "out.jpg").read_text() == "precious" and set(tmp_path.iterdir()) == before
