"""User-defined descriptors, distances and precomputed vectors."""

lazy from .distance_registration import register_distance
lazy from .loading import load_plugin, load_plugin_files, reload_edited_plugins, track_registry
lazy from .precomputed import load_vectors, register_vectors
lazy from .registration import register

__all__ = [
    "load_plugin",
    "load_plugin_files",
    "load_vectors",
    "register",
    "register_distance",
    "register_vectors",
    "reload_edited_plugins",
    "track_registry",
]
