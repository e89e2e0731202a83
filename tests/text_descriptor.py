"""A descriptor with a text encoder whose embeddings can be worked out by hand."""

import numpy as np
import pytest
from files import encode_image, write_files
from PIL import Image

import cbir_core as cbir
from cbir_core.descriptors import DESCRIPTORS, Descriptor, PatchMap

CHANNEL_NAMES = "red", "green", "blue"
COLORS = {
    "001.Red/pure.png": (255, 0, 0),
    "001.Red/warm.png": (200, 100, 0),
    "001.Red/cold.png": (200, 0, 150),
    "dark_green/pure.png": (0, 100, 0),
    "dark_green/warm.png": (60, 100, 0),
    "DeepBlue/pure.png": (0, 0, 255),
    "DeepBlue/misfiled.png": (0, 200, 20),
}


def embed_image(image):
    return np.append(image.pixels.mean(axis=(0, 1)) / 255, 0)[np.newaxis]


def embed_texts(texts):
    """The last value is the modality gap: it makes every text almost orthogonal to every image."""
    return np.array([[*(name in text for name in CHANNEL_NAMES), 20] for text in texts], np.float32)


def compare_patches(query, result):
    def build_map(image, target):
        return PatchMap(
            np.asarray(image.image.resize((2, 2), Image.Resampling.BOX)) @ target[0, :3], (0, 0, 1, 1)
        )

    if isinstance(query, str):
        return None, build_map(result, embed_texts([query]))
    return build_map(query, embed_image(result)), build_map(result, embed_image(query))


def register_channels():
    functions = {"encode_text": embed_texts, "compare_patches": compare_patches}
    DESCRIPTORS.register(Descriptor("channels", "Channels", "", embed_image, distance="cosine", **functions))


@pytest.fixture
def text_index(tmp_path):
    """The directory tmp_path / "colors", indexed by the descriptor "channels"."""
    register_channels()
    files = {path: encode_image(Image.new("RGB", (8, 8), color)) for path, color in COLORS.items()}
    write_files(tmp_path / "colors", files)
    return cbir.build_index(cbir.open_collection(tmp_path / "colors"), cbir.Method("channels"))
