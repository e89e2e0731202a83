"""Caching, parallelism, compilation and validation, which every other layer uses."""

lazy from . import disk_cache
lazy from .display import Displayable, is_notebook, set_html_renderer
lazy from .formatting import format_count, format_duration
lazy from .hashing import hash_content, hash_source_files, hash_strings
lazy from .jit import Kernel, kernel
lazy from .memory_maps import release_pages
lazy from .notebook_progress import show_notebook_progress
lazy from .package_data import get_data_path
lazy from .parallel import count_workers, has_thread_backend, map_in_threads, map_tasks, split_batches
lazy from .progress import Progress, ignore_progress
lazy from .progress_tracker import ProgressTracker
lazy from .registry import Registry, get_choice, normalize_key
lazy from .validation import check_positive_integer

__all__ = [
    "Displayable",
    "Kernel",
    "Progress",
    "ProgressTracker",
    "Registry",
    "check_positive_integer",
    "count_workers",
    "disk_cache",
    "format_count",
    "format_duration",
    "get_choice",
    "get_data_path",
    "has_thread_backend",
    "hash_content",
    "hash_source_files",
    "hash_strings",
    "ignore_progress",
    "is_notebook",
    "kernel",
    "map_in_threads",
    "map_tasks",
    "normalize_key",
    "release_pages",
    "set_html_renderer",
    "show_notebook_progress",
    "split_batches",
]
