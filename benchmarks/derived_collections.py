"""Large collections derived from the real images, written once into the work directory."""

import io
import itertools
import os
import random
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from cbir_core.runtime.parallel import map_in_threads, split_batches

from .harness import Workspace

SHARED_THUMBNAIL_COUNT = 100_000
"""Smaller collections are hard links into the collection of this size."""
PHOTO_COUNT = 48


def get_thumbnail_directory(workspace: Workspace, count: int) -> Path:
    """`count` seeded crops of the real images, labelled by their source directories."""

    def write_all(directory: Path) -> None:
        originals = _read_originals(workspace)
        random.Random(0).shuffle(originals)

        def write_variants(original_index: int) -> None:
            label, data = originals[original_index]
            image = Image.open(io.BytesIO(data)).convert("RGB")
            image.thumbnail((256, 256))
            (directory / label).mkdir(exist_ok=True)
            for number in range(original_index, count, len(originals)):
                _create_variant(image, random.Random(number)).save(
                    directory / label / f"{number}.jpg", quality=85
                )

        map_in_threads(write_variants, range(len(originals)))

    def link_subset(directory: Path) -> None:
        for file in get_thumbnail_directory(workspace, SHARED_THUMBNAIL_COUNT).glob("*/*.jpg"):
            if int(file.stem) < count:
                (directory / file.parent.name).mkdir(exist_ok=True)
                os.link(file, directory / file.parent.name / file.name)

    return _get_or_create(
        workspace.work_directory / f"derived-{count}",
        write_all if count >= SHARED_THUMBNAIL_COUNT else link_subset,
    )


def get_mirrored_directory(workspace: Workspace, count: int) -> Path:
    """The 10,800 Corel thumbnails, and mirrored crops of as many as make `count` files."""

    def write_all(directory: Path) -> None:
        with zipfile.ZipFile(workspace.data_directory / "coreldb80.zip") as archive:
            names = [name for name in archive.namelist() if name.endswith(".jpg")]
            for number, name in enumerate(names):
                file = directory.joinpath(*name.split("/")[-2:])
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(archive.read(name))
                if len(names) + number < count:
                    image = Image.open(file).convert("RGB")
                    crop = image.crop((image.width // 8, image.height // 8, *image.size))
                    ImageOps.mirror(crop).save(file.with_name(f"m{file.name}"), quality=85)

    return _get_or_create(workspace.work_directory / f"mirrored-{count}", write_all)


def get_photo_directory(workspace: Workspace) -> Path:
    """12-megapixel JPEGs of a phone's file size: mosaics of flowers, with noise."""

    def write_all(directory: Path) -> None:
        flowers = sorted((workspace.data_directory / "flowers17").glob("*/*.jpg"))
        noise = np.random.default_rng(0).integers(-4, 5, (3000, 4000, 1), np.int16)
        for number, group in enumerate(split_batches(flowers, 16)[:PHOTO_COUNT]):
            mosaic = Image.new("RGB", (4000, 3000))
            offsets = itertools.product(range(0, 4000, 1000), range(0, 3000, 750))
            for file, offset in zip(group, offsets, strict=True):
                mosaic.paste(Image.open(file).resize((1000, 750)), offset)
            pixels = np.clip(np.asarray(mosaic) + noise, 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(directory / f"{number}.jpg", quality=92)

    return _get_or_create(workspace.work_directory / "photos", write_all)


def _get_or_create(directory: Path, write: Callable[[Path], None]) -> Path:
    if not directory.exists():
        partial_directory = directory.with_name(f"{directory.name}.{os.getpid()}")
        partial_directory.mkdir(parents=True)
        write(partial_directory)
        partial_directory.rename(directory)
    return directory


def _read_originals(workspace: Workspace) -> list[tuple[str, bytes]]:
    files = [
        *sorted(workspace.wang.glob("*.jpg")),
        *sorted((workspace.data_directory / "flowers17").glob("*/*.jpg")),
    ]
    with zipfile.ZipFile(workspace.data_directory / "coreldb80.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".jpg")]
        corel = [(name.split("/")[-2], archive.read(name)) for name in names]
    return [(file.parent.name, file.read_bytes()) for file in files] + corel


def _create_variant(image: Image.Image, rng: random.Random) -> Image.Image:
    width, height = (round(side * rng.uniform(0.6, 1)) for side in image.size)
    left, top = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
    crop = image.crop((left, top, left + width, top + height))
    if rng.random() < 0.5:
        crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return ImageEnhance.Brightness(crop).enhance(rng.uniform(0.8, 1.2))
