"""Collections: listing files, and reading their labels, ground truth and other systems' runs."""

lazy from . import wang
lazy from .collection import Collection
lazy from .csv_parsing import decode_text, parse_path_table, read_file
lazy from .directories import (
    ARCHIVE_SUFFIXES,
    IMAGE_SUFFIXES,
    LABELS_FILE,
    File,
    Listing,
    Skipped,
    is_labels_file,
)
lazy from .external_run import ExternalRun, load_run, parse_run
lazy from .ground_truth import JUNK, GroundTruth, Topic, find_topic
lazy from .ground_truth_loading import load_ground_truth, parse_ground_truth
lazy from .headings import find_label_columns
lazy from .identifiers import encode_id
lazy from .labels import LABEL_SOURCES, LABELING_HINT, find_split, format_label_set, label_by_directory
lazy from .loading import (
    BUILT_IN_COLLECTIONS,
    SAMPLE_DIRECTORY,
    find_label_file,
    open_collection,
    open_uploads,
)
lazy from .paths import (
    format_stat_signature,
    get_natural_sort_key,
    get_suffix,
    is_ignored_name,
    normalize_filename,
    parse_user_path,
    split_path,
)
lazy from .standard_benchmarks import NAMED_GROUND_TRUTHS

__all__ = [
    "ARCHIVE_SUFFIXES",
    "BUILT_IN_COLLECTIONS",
    "IMAGE_SUFFIXES",
    "JUNK",
    "LABELING_HINT",
    "LABELS_FILE",
    "LABEL_SOURCES",
    "NAMED_GROUND_TRUTHS",
    "SAMPLE_DIRECTORY",
    "Collection",
    "ExternalRun",
    "File",
    "GroundTruth",
    "Listing",
    "Skipped",
    "Topic",
    "decode_text",
    "encode_id",
    "find_label_columns",
    "find_label_file",
    "find_split",
    "find_topic",
    "format_label_set",
    "format_stat_signature",
    "get_natural_sort_key",
    "get_suffix",
    "is_ignored_name",
    "is_labels_file",
    "label_by_directory",
    "load_ground_truth",
    "load_run",
    "normalize_filename",
    "open_collection",
    "open_uploads",
    "parse_ground_truth",
    "parse_path_table",
    "parse_run",
    "parse_user_path",
    "read_file",
    "split_path",
    "wang",
]
