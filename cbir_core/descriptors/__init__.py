"""From a working image to blocks x values."""

lazy from .base import RESERVED_NAMES, BoundName, Descriptor, FeatureExtractor, PatchMap
lazy from .builtin import DESCRIPTORS
lazy from .histograms import (
    WAVELET_VARIANTS,
    build_variant_images,
    compute_bin_sums,
    compute_color_histogram,
    compute_haar_bands,
    quantize_channels,
)
lazy from .keypoints import Keypoints
lazy from .parameters import BINS, BOOLEANS, GRID, PAPER_SCHEMES, BinsParameter, Parameter

__all__ = [
    "BINS",
    "BOOLEANS",
    "DESCRIPTORS",
    "GRID",
    "PAPER_SCHEMES",
    "RESERVED_NAMES",
    "WAVELET_VARIANTS",
    "BinsParameter",
    "BoundName",
    "Descriptor",
    "FeatureExtractor",
    "Keypoints",
    "Parameter",
    "PatchMap",
    "build_variant_images",
    "compute_bin_sums",
    "compute_color_histogram",
    "compute_haar_bands",
    "quantize_channels",
]
