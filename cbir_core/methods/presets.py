"""Named methods, and the lists of methods of the paper's tables and of the ablation."""

from dataclasses import dataclass

from ..descriptors import PAPER_SCHEMES
from ..runtime import get_choice
from .method import Method

BEST_PARTS = (
    "color",
    "fisher-shape whiten=yes weight=5",
    "fisher-color whiten=yes weight=4",
    "correlogram whiten=yes weight=3",
    "vlad whiten=yes weight=3",
)
INSTANCE_PARTS = (
    "color",
    "fisher-color whiten=yes weight=3",
    "correlogram whiten=yes weight=2",
    "keypoints weight=24",
)


@dataclass(frozen=True)
class Preset:
    name: str
    label: str
    summary: str
    method: Method


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("default", "Default", "The first paper's algorithm 1 with intersection.", Method()),
        Preset(
            "paper-color",
            "Girgis and Reda, algorithm 1",
            "Their best colour histogram setting.",
            Method("color", distance="euclidean"),
        ),
        Preset(
            "paper-wavelet",
            "Girgis and Reda, algorithm 2",
            "Their best setting, published at 91%.",
            Method("wavelet", distance="euclidean"),
        ),
        Preset(
            "paper-bin-sums",
            "Patil et al., bin sums",
            "Their best setting.",
            Method("bin-sums", space="ycbcr", distance="bray-curtis"),
        ),
        Preset(
            "best",
            "Our best handcrafted",
            "Patches, keypoints and two colour descriptors, whitened, fused and re-ranked.",
            Method(parts=BEST_PARTS, rerank="diffusion"),
        ),
        Preset(
            "instance",
            "This very object",
            "Keypoints fused with colour, then verified: finds crops, edited copies and other views.",
            Method(parts=INSTANCE_PARTS, rerank="geometric"),
        ),
    )
}


def preset(name: str) -> Method:
    """Return the method of the preset `name`, or raise SettingError listing the valid names."""
    return get_choice("preset", name, PRESETS).method


def find_preset(method: Method) -> Preset | None:
    """Return the preset whose method equals `method`, or None."""
    return next((entry for entry in PRESETS.values() if entry.method == method), None)


def paper_settings() -> list[Method]:
    """Return the 36 methods of Girgis and Reda's Tables 1 to 4, in the tables' order."""
    return [
        Method(descriptor, space=space, bins=bins, distance=distance)
        for descriptor in ("color", "wavelet")
        for distance in ("euclidean", "intersection")
        for space, schemes in PAPER_SCHEMES.items()
        for bins in schemes
    ]


def list_ablation_methods() -> dict[str, Method]:
    """Return methods by step name, from `paper-wavelet` to `best`, with one change per step."""
    best = preset("best")
    unwhitened_parts = [part.replace_settings(whiten=False) for part in best.parts]
    return {
        "The paper": preset("paper-wavelet"),
        "Better distance": Method("wavelet", distance="intersection"),
        "More parts": Method(parts=unwhitened_parts),
        "Whitening": Method(parts=best.parts),
        "Re-ranking": best,
    }
