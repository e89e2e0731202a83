"""Extraction, storage and whitening of a collection's features."""

lazy from .content_order import order_by_content
lazy from .extraction import extract_features
lazy from .loading import CollectionFeatures, FeatureLoader, estimate_index_bytes, load_features
lazy from .matrix import FeatureMatrix, Layout
lazy from .store import MIN_MAPPED_ROWS
lazy from .vocabulary import Codes, VisualVocabulary, run_kmeans
lazy from .whitening import SAMPLE_SIZE, Whitening

__all__ = [
    "MIN_MAPPED_ROWS",
    "SAMPLE_SIZE",
    "Codes",
    "CollectionFeatures",
    "FeatureLoader",
    "FeatureMatrix",
    "Layout",
    "VisualVocabulary",
    "Whitening",
    "estimate_index_bytes",
    "extract_features",
    "load_features",
    "order_by_content",
    "run_kmeans",
]
