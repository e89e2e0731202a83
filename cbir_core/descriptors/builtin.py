"""The registry of descriptors. Menus, command-line choices and cache keys all derive from it."""

from dataclasses import replace

from ..runtime import Registry
from . import color, fisher, histograms, keypoints, texture
from .base import Descriptor
from .neural.declaration import declare_model
from .parameters import BINS, GRID, READING, SPACE

DESCRIPTORS = Registry(
    "descriptor",
    (
        Descriptor(
            "color",
            "Colour histogram",
            "How many pixels of each block fall in each colour bin (Girgis and Reda, algorithm 1).",
            histograms.compute_color_histogram,
            (SPACE, BINS, GRID),
            histogram=True,
            distance="intersection",
            from_paper=True,
        ),
        Descriptor(
            "wavelet",
            "Wavelet-based colour histogram",
            "Colour histograms of the Haar sub-bands (Girgis and Reda, algorithm 2).",
            histograms.compute_wavelet_histogram,
            (SPACE, BINS, GRID, READING),
            histogram=True,
            distance="intersection",
            from_paper=True,
        ),
        Descriptor(
            "bin-sums",
            "Sum of histogram bins",
            "Each channel's 256 levels summed into a few bins (Patil, Khatavkar and Pathan).",
            histograms.compute_bin_sums,
            (SPACE, replace(BINS, default=16, maximum=256, joint=False), replace(GRID, default=1)),
            histogram=True,
            distance="intersection",
            from_paper=True,
        ),
        Descriptor(
            "moments",
            "Colour moments",
            "The mean, spread and skew of each channel.",
            color.compute_color_moments,
            (SPACE, GRID),
            distance="manhattan",
        ),
        Descriptor(
            "correlogram",
            "Colour autocorrelogram",
            "How often each colour recurs a few pixels away.",
            color.compute_autocorrelogram,
            (replace(GRID, default=1),),
            distance="manhattan",
        ),
        Descriptor(
            "layout",
            "Colour layout",
            "Where the colours lie, as the lowest frequencies of an 8 x 8 version.",
            color.compute_color_layout,
        ),
        Descriptor(
            "lbp",
            "Local binary patterns",
            "Which neighbours of each pixel are brighter, at three radii.",
            texture.compute_local_binary_patterns,
            (GRID,),
            histogram=True,
            distance="intersection",
        ),
        Descriptor(
            "cooccurrence",
            "Co-occurrence statistics",
            "Contrast, homogeneity, energy, correlation and entropy of neighbouring greys.",
            texture.compute_cooccurrence,
            (GRID,),
            distance="manhattan",
        ),
        Descriptor(
            "energies",
            "Wavelet energies",
            "How much detail there is at four scales and in three directions.",
            texture.compute_wavelet_energies,
            (GRID,),
            distance="manhattan",
        ),
        Descriptor(
            "gradients",
            "Gradient orientations",
            "How many pixels lie on edges of each direction and strength.",
            texture.compute_gradient_orientations,
            (GRID,),
            histogram=True,
            distance="intersection",
        ),
        Descriptor(
            "fisher-shape",
            "Shape patches (Fisher vector)",
            "How the edges in small patches differ from those of typical patches.",
            fisher.compute_fisher_shape,
            distance="cosine",
        ),
        Descriptor(
            "fisher-color",
            "Colour patches (Fisher vector)",
            "How the colours in small patches differ from those of typical patches.",
            fisher.compute_fisher_color,
            distance="cosine",
        ),
        Descriptor(
            "keypoints",
            "Keypoints (SIFT)",
            "Distinctive spots that recur in crops, edits and other views of the same object.",
            keypoints.compute_keypoints,
            keypoints.PARAMETERS,
            distance="cosine",
            relative_cost=20,
            version=keypoints.get_opencv_version,
            is_local=True,
            native_side=keypoints.MAX_SIDE,
        ),
        declare_model(
            "dinov2",
            "DINOv2 (neural)",
            "A vision transformer's summary of the image, learned without labels.",
            "facebook/dinov2-small",
            relative_cost=100,
        ),
        declare_model(
            "resnet",
            "ResNet (neural)",
            "A convolutional network's last feature map, averaged. It was trained to classify ImageNet.",
            "microsoft/resnet-50",
            relative_cost=70,
        ),
        declare_model(
            "siglip",
            "SigLIP (neural)",
            "A vision transformer's summary of the image, learned from captions, so a text can be the query.",
            "google/siglip-base-patch16-224",
            relative_cost=300,
            has_text=True,
        ),
    ),
)
