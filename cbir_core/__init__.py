"""Content-based image retrieval: collections, methods, search, explanation and evaluation.

>>> import cbir_core as cbir
>>> index = cbir.build_index(cbir.open_collection("sample"), cbir.Method(space="hsv", bins=8))
>>> index.search("Lemon/2.jpg", k=3).label.tolist()
['Lemon', 'Lemon', 'Lemon']
"""

from . import limits
from ._version import __version__
from .datasets import (
    Collection,
    ExternalRun,
    GroundTruth,
    load_ground_truth,
    load_run,
    open_collection,
    open_uploads,
)
from .errors import CbirError, ImageError, LimitError, SettingError
from .evaluation import MEASURES, Evaluation, Protocol, compare, evaluate
from .experiments import Sweep, estimate, simulate_feedback, sweep
from .methods import Method, Part, list_ablation_methods, method_grid, paper_settings, parse_method, preset
from .notebook import render_html
from .plugins import load_plugin, load_vectors, register, register_distance, register_vectors, track_registry
from .runtime import set_html_renderer
from .search import Index, build_index
lazy from .search import find_doubtful_labels, find_duplicates
lazy from .studies import Study, format_experiment, run_experiment

track_registry(MEASURES)  # the plug-in layer may not import it
set_html_renderer(render_html)  # result types may not import the notebook layer

__all__ = [
    "CbirError",
    "Collection",
    "Evaluation",
    "ExternalRun",
    "GroundTruth",
    "ImageError",
    "Index",
    "LimitError",
    "Method",
    "Part",
    "Protocol",
    "SettingError",
    "Study",
    "Sweep",
    "__version__",
    "build_index",
    "compare",
    "estimate",
    "evaluate",
    "find_doubtful_labels",
    "find_duplicates",
    "format_experiment",
    "limits",
    "list_ablation_methods",
    "load_ground_truth",
    "load_plugin",
    "load_run",
    "load_vectors",
    "method_grid",
    "open_collection",
    "open_uploads",
    "paper_settings",
    "parse_method",
    "preset",
    "register",
    "register_distance",
    "register_vectors",
    "run_experiment",
    "simulate_feedback",
    "sweep",
]
