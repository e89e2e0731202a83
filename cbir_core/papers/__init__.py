"""The two papers' tables and conclusions, published and measured."""

lazy from .girgis_reda import CUTOFF, SingleQueryDistribution
lazy from .published import load_published_figures
lazy from .reproduction import CAVEAT, Reproduction, list_all_settings, reproduce

__all__ = [
    "CAVEAT",
    "CUTOFF",
    "Reproduction",
    "SingleQueryDistribution",
    "list_all_settings",
    "load_published_figures",
    "reproduce",
]
