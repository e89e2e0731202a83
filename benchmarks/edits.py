"""Seeded edits of photographs, and distinct images that resemble each other, for copy detection."""

import io
import string
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

type Generator = np.random.Generator
type Edit = Callable[[Image.Image, Generator, Image.Image], Image.Image]
"""From a photograph, a random generator and an unrelated background photograph to an edited copy."""


def encode_image(image: Image.Image, image_format: str = "JPEG", quality: int = 85) -> bytes:
    stream = io.BytesIO()
    image.save(stream, image_format, quality=quality)
    return stream.getvalue()


def _scale_image(image: Image.Image, factor: float) -> Image.Image:
    return image.resize((round(image.width * factor), round(image.height * factor)), Image.Resampling.LANCZOS)


def _generate_text(rng: Generator, word_count: int) -> str:
    letters = list(string.ascii_lowercase)
    return " ".join("".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(word_count))


def _draw_lines(image: Image.Image, rng: Generator, box: tuple[int, int, int, int], font_size: int) -> None:
    left, top, right, bottom = box
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(font_size)
    for y in range(top, bottom - font_size, round(1.5 * font_size)):
        draw.text(
            (left, y), _generate_text(rng, max((right - left) * 10 // (34 * font_size), 1)), "black", font
        )


def _draw_window(size: tuple[int, int]) -> Image.Image:
    """The same program in every call: a title bar, a toolbar and a sidebar."""
    window, rng = Image.new("RGB", size, "white"), np.random.default_rng(0)
    draw, font = ImageDraw.Draw(window), ImageFont.load_default(14)
    draw.rectangle((0, 0, size[0], 30), "#2b3a55")
    draw.text((10, 7), "File   Edit   View   Insert   Format   Tools   Window   Help", "white", font)
    draw.rectangle((0, 30, size[0], 70), "#dddddd")
    for x in range(10, size[0] - 30, 40):
        draw.rounded_rectangle((x, 36, x + 28, 64), 5, tuple(rng.integers(40, 220, 3).tolist()))
        draw.text((x + 9, 42), string.ascii_uppercase[rng.integers(26)], "white", font)
    draw.rectangle((0, 70, 150, size[1]), "#eeeeee")
    _draw_lines(window, rng, (10, 80, 140, size[1]), 14)
    return window


def recompress_image(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    data = encode_image(_scale_image(image, rng.uniform(0.5, 1)), quality=int(rng.integers(15, 60)))
    return Image.open(io.BytesIO(data))


def crop_image(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    """Keep 20% to 70% of the area."""
    area, aspect = rng.uniform(0.2, 0.7), rng.uniform(0.85, 1.18)
    size = np.array(image.size) * area**0.5 * [aspect, 1 / aspect]
    corner = rng.random(2) * (image.size - size)
    return image.crop((*corner, *(corner + size)))


def rotate_image(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    angle = rng.choice([90, 180, 270]) if rng.random() < 0.4 else rng.uniform(3, 45) * rng.choice([-1, 1])
    return image.rotate(
        float(angle), Image.Resampling.BICUBIC, expand=bool(angle >= 90) or rng.random() < 0.5
    )


def mirror_image(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    return ImageOps.mirror(image)


def filter_colors(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(float(rng.choice([0, 0.5, 1.8])))
    pixels = (np.asarray(image) / 255) ** rng.uniform(0.55, 1.7) * rng.uniform(0.75, 1.25, 3)
    return Image.fromarray((255 * pixels.clip(0, 1)).astype(np.uint8))


def take_screenshot(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    window = _draw_window((1024, 700))
    image = _scale_image(image, rng.uniform(420, 600) / max(image.size))
    left = int(rng.integers(160, 220))
    window.paste(image, (left, int(rng.integers(80, 700 - image.height))))
    _draw_lines(window, rng, (left + image.width + 15, 90, 1010, 680), 14)
    return window


def paste_image(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    """Cover 45% to 70% of the background's width or height."""
    canvas = _scale_image(background, 800 / max(background.size))
    image = _scale_image(image, rng.uniform(0.45, 0.7) * min(np.divide(canvas.size, image.size)))
    canvas.paste(image, tuple(rng.integers(np.subtract(canvas.size, image.size)).tolist()))
    return canvas


def add_caption(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    image, font_size = image.copy(), image.height // 10
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(font_size)
    if rng.random() < 0.5:
        draw.rectangle((0, image.height - 2 * font_size, *image.size), "black")
    for y in (font_size, image.height - font_size)[rng.integers(2) :]:
        text = _generate_text(rng, 3).upper()
        draw.text((image.width / 2, y), text, "white", font, "mm", stroke_width=2, stroke_fill="black")
    return image


def photograph_print(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    """A print on a table, in perspective, with glare and blur."""
    size = np.array(image.size) * 1.3
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    targets = (0.12 + 0.76 * corners + rng.uniform(-0.1, 0.1, (4, 2))) * size
    equations = [
        row
        for (x, y), (u, v) in zip(targets, corners * image.size, strict=True)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    coefficients = np.linalg.solve(equations, (corners * image.size).ravel()).tolist()
    width, height = size.astype(int).tolist()
    warped = image.transform(
        (width, height),
        Image.Transform.PERSPECTIVE,
        coefficients,
        Image.Resampling.BICUBIC,
        fillcolor="#6b4f35",
    )
    offsets = np.moveaxis(np.mgrid[:width, :height], 0, 2) / size - rng.uniform(0.25, 0.75, 2)
    glare = 0.8 * np.exp(-np.square(offsets).sum(axis=2) / 0.03).T[..., np.newaxis]
    pixels = np.asarray(warped.filter(ImageFilter.GaussianBlur(0.7))) * 0.9
    return Image.fromarray((pixels + glare * (255 - pixels)).astype(np.uint8))


def stretch_and_add_noise(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    pixels = np.asarray(image.resize((round(image.width * rng.uniform(0.7, 1.4)), image.height)))
    return Image.fromarray((pixels + rng.normal(0, 8, pixels.shape)).clip(0, 255).astype(np.uint8))


def combine_edits(image: Image.Image, rng: Generator, background: Image.Image) -> Image.Image:
    for edit in (crop_image, mirror_image, filter_colors):
        image = edit(image, rng, background)
    return _scale_image(image, 1.5)


TUNING_EDITS: dict[str, Edit] = {
    "recompression": recompress_image,
    "crop": crop_image,
    "rotation": rotate_image,
    "mirroring": mirror_image,
    "colour filter": filter_colors,
    "screenshot": take_screenshot,
    "pasting": paste_image,
}
HELD_OUT_EDITS: dict[str, Edit] = {
    "caption": add_caption,
    "perspective with glare": photograph_print,
    "stretching with noise": stretch_and_add_noise,
    "crop, mirroring and filter": combine_edits,
}
"""No setting was chosen on these."""
EDITS = TUNING_EDITS | HELD_OUT_EDITS


def generate_copies(
    originals: Sequence[bytes], backgrounds: Sequence[bytes], edit_names: Sequence[str], count: int, seed: int
) -> Iterator[tuple[int, str, bytes]]:
    """Yield (index in `originals`, edit name, JPEG bytes) for `count` originals, with the edits in turn."""
    rng = np.random.default_rng(seed)
    for number, index in enumerate(rng.permutation(len(originals))[:count].tolist()):
        name = edit_names[number % len(edit_names)]
        image, background = (
            Image.open(io.BytesIO(data)).convert("RGB")
            for data in (originals[index], backgrounds[int(rng.integers(len(backgrounds)))])
        )
        yield index, name, encode_image(EDITS[name](image, rng, background))


def _draw_page(rng: Generator) -> Image.Image:
    page = Image.new("RGB", (850, 1100), "white")
    ImageDraw.Draw(page).text((80, 50), "Annual Report of the Society", "black", font_size=36)
    _draw_lines(page, rng, (80, 130, 770, int(rng.integers(250, 1020))), 16)
    return page


def generate_lookalikes(count: int, seed: int) -> Iterator[tuple[str, bytes]]:
    """Yield (file name, bytes) for `count` images of each kind that must not be grouped as duplicates."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        yield f"page-{number}.png", encode_image(_draw_page(rng), "PNG")
        scan = _draw_page(rng).rotate(rng.uniform(-1, 1), Image.Resampling.BICUBIC, fillcolor="white")
        pixels = 0.9 * np.asarray(scan.convert("L")) + rng.normal(0, 4, scan.size[::-1])
        yield f"scan-{number}.jpg", encode_image(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))
        window = _draw_window((1024, 700))
        _draw_lines(window, rng, (170, 90, 1000, int(rng.choice([130, 200, 400, 680]))), 14)
        yield f"window-{number}.png", encode_image(window, "PNG")
        form = _draw_page(np.random.default_rng(seed))
        ImageDraw.Draw(form).text((560, 100), f"Total: {rng.integers(10**7):,}", "black", font_size=20)
        yield f"form-{number}.png", encode_image(form, "PNG")
        yield f"plain-{number}.png", encode_image(Image.new("L", (640, 480), 255 - number % 256), "PNG")
        noise = rng.normal(rng.uniform(4, 14), 3, (480, 640, 3))
        yield f"dark-{number}.jpg", encode_image(Image.fromarray(noise.clip(0, 255).astype(np.uint8)))
