"""The collection, methods and protocol that a command's options describe."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import cbir_core as cbir
from cbir_core.evaluation import build_protocol, read_queries
from cbir_core.imaging import Colors
from cbir_core.methods import (
    METHOD_SETTINGS,
    TEXT_DESCRIPTOR,
    build_method,
    check_color_support,
    parse_method,
    select_query_method,
)
from cbir_core.plugins import load_plugin_files
from cbir_core.runtime import disk_cache

from .output import print_warning, show_progress


def load_plugins(files: Iterable[str]) -> list[str]:
    """Run the plug-in files, and return the names of their descriptors."""
    with show_progress():
        return load_plugin_files(files)


class Inputs:
    """The collection is opened on first use, so that an invalid setting is reported before any work.

    Parameters
    ----------
    options : mapping
        The command's parameters by name. Those that the command lacks are absent.
    """

    def __init__(self, options: Mapping[str, Any]) -> None:
        if options.get("seed") is not None and options["per_category"] is None:
            raise cbir.SettingError(f"--seed {options['seed']} does not apply without --per-category.")
        self.options = options

    @functools.cached_property
    def collection(self) -> cbir.Collection:
        with show_progress() as progress:
            collection = cbir.open_collection(
                self.options["collection"], self.options["labels"], progress=progress
            )
        if self.options.get("rebuild") and collection.location:
            disk_cache.clear_entries(collection.location)
        return collection

    def load_vectors(self) -> str | None:
        """Register the file of --vectors, if given, and return its descriptor's name."""
        file = self.options["vectors"]
        return cbir.load_vectors(self.collection, file) if file else None

    def build_methods(self, method_strings: Iterable[str] = ()) -> list[cbir.Method]:
        """Return the method that the options describe, then one for each of `method_strings`."""
        has_text = self.options.get("text") is not None or self.options.get("text_queries")
        descriptor = self.load_vectors() or (TEXT_DESCRIPTOR if has_text else None)
        settings = self.options["settings"] | {
            name: self.options.get(name) for name in ("preset", "part", *METHOD_SETTINGS)
        }
        settings["whiten"] = self.options["whiten"] or settings.get("whiten")
        if not (settings["part"] or settings["preset"]):
            settings.setdefault("descriptor", descriptor)
        methods = [build_method(settings), *map(parse_method, method_strings)]
        self.warn_if_unused(methods)
        return methods

    def build_query_method(self, colors: Colors | None) -> cbir.Method:
        """Return the method that the options describe, with a colour query's defaults for those not given."""
        (method,) = self.build_methods()
        if colors is None:
            return method
        check_color_support(method)
        if self.options["part"]:
            return method
        explicit_settings = [
            *self.options["settings"],
            *(["bins", "matching"] if self.options["preset"] else []),
        ]
        return select_query_method(method, color=colors, keep=explicit_settings)

    def warn_if_unused(self, methods: Iterable[cbir.Method]) -> None:
        names = self.options["plugin_descriptors"] + ["vectors"] * bool(self.options["vectors"])
        parts = [part for method in methods for part in method.parts]
        if names and not any(part.descriptor in names or part.distance_digest for part in parts):
            print_warning(
                f"Loaded but not used: {', '.join(names)}. To use it, give --descriptor {names[0]}."
            )

    def build_index(self, method: cbir.Method | None = None) -> cbir.Index:
        """Index the collection with `method`, by default the one that the options describe."""
        method, collection = method or self.build_methods()[0], self.collection
        with show_progress() as progress:
            return cbir.build_index(collection, method, progress=progress)

    def build_protocol(self) -> cbir.Protocol:
        options, collection = self.options, self.collection
        queries = None if options.get("queries") is None else read_queries(options["queries"], collection)
        return build_protocol(
            collection,
            count_query=options["count_query"],
            per_category=options.get("per_category"),
            seed=options.get("seed") or 0,
            queries=queries,
            ground_truth=options.get("ground_truth"),
            text_queries=options.get("text_queries", False),
        )

    def load_runs(self) -> list[cbir.ExternalRun]:
        """Read the files of --run. Those with equal names are told apart by their paths."""
        files = self.options["run_files"]
        runs = [cbir.load_run(file, self.collection) for file in files]
        if len({run.name for run in runs}) == len(runs):
            return runs
        return [dataclasses.replace(run, name=file) for run, file in zip(runs, files, strict=True)]

    @property
    def has_method(self) -> bool:
        """Whether any option describes a method."""
        return any(
            self.options[name]
            for name in ("settings", "preset", "part", "whiten", "vectors", *METHOD_SETTINGS)
        )
