"""The registry of retrieval measures, and their names with cutoffs, such as "ndcg@20"."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from os import urandom
from typing import Any

import numpy as np

from ..errors import CbirError, SettingError
from ..runtime import Registry, check_positive_integer, hash_strings, normalize_key
from . import chance, formulas
from .formulas import NS_DEPTH, WHOLE_RANKING
from .judged_ranking import JudgedRanking, judge_rankings

type MeasureNames = Iterable[str | Measure] | str | None

DEFAULT_MEASURES = ("precision", "recall", "map", "crossover")


@dataclass(frozen=True)
class MeasureInfo:
    """What tables and figures show of a measure. Unlike its functions, it can be cached with a result.

    Parameters
    ----------
    name : str
        The key in `--measure`, in an Evaluation and in exports.
    label : str
        The title in tables, in which `{k}` stands for the cutoff.
    summary : str
    is_loss : bool
        Whether lower is better.
    """

    name: str
    label: str
    summary: str
    is_loss: bool = field(default=False, kw_only=True)

    def format_title(self, k: int) -> str:
        return self.label.replace("{k}", str(k))


@dataclass(frozen=True)
class Measure(MeasureInfo):
    """A per-query score that improves as relevant images move up the ranking.

    Parameters
    ----------
    name, label, summary, is_loss
        See MeasureInfo. A measure whose label has `{k}` can also be requested as "name@20".
    score : callable
        `score(ranks, k)` maps `JudgedRanking.ranks` to shape (query_count,).
    chance : callable, optional
        `chance(relevant_counts, ranking_lengths, fixed_hits, k)` is the expected score of a random
        ranking. The arrays and the result have shape (query_count,). `fixed_hits` is 1 if the query
        is counted at rank 1, otherwise 0.
    takes_ranking : bool
        Whether both functions take `(JudgedRanking, k)` instead, as they must to use grades.
    truncated : Measure, optional
        For a measure of the whole ranking, its form with a cutoff.
    """

    score: Callable[[Any, int], np.ndarray]
    chance: Callable[..., np.ndarray] | None = None
    _: KW_ONLY
    takes_ranking: bool = False
    truncated: Measure | None = None
    instance_id: str = field(default_factory=lambda: urandom(16).hex(), init=False, repr=False, compare=False)

    @property
    def info(self) -> MeasureInfo:
        return MeasureInfo(self.name, self.label, self.summary, is_loss=self.is_loss)

    def compute_scores(self, ranking: JudgedRanking, k: int) -> np.ndarray:
        """Return the scores in shape (query_count,), or raise CbirError if `score` returns invalid ones."""
        scores = self.score(ranking if self.takes_ranking else ranking.ranks, k)
        if np.shape(scores) != (len(ranking.ranks),) or not np.isfinite(scores).all():
            raise CbirError(
                f"The measure {self.name!r} must return finite scores of shape ({len(ranking.ranks)},), "
                f"got {np.array2string(np.asarray(scores), threshold=6)} of shape {np.shape(scores)}."
            )
        return scores

    def compute_chance(self, ranking: JudgedRanking, k: int) -> np.ndarray:
        """Return the expected scores of random rankings in shape (query_count,), or NaN without `chance`."""
        if self.chance is None:
            return np.full(len(ranking.ranks), np.nan)
        if self.takes_ranking:
            return self.chance(ranking, k)
        return self.chance(ranking.relevant_counts, ranking.ranking_lengths, ranking.fixed_hits, k)


def _fix_cutoff(measure: Measure, cutoff: int, **changes: Any) -> Measure:
    """Return `measure` with `cutoff` in place of the evaluation's k."""
    score, expect = measure.score, measure.chance
    fixed = dataclasses.replace(
        measure,
        score=lambda ranks, k: score(ranks, cutoff),
        chance=expect and (lambda *arguments: expect(*arguments[:-1], cutoff)),
        **changes,
    )
    return _assign_id(fixed, f"{measure.instance_id}@{cutoff}")


def _assign_id(measure: Measure, instance_id: str) -> Measure:
    object.__setattr__(measure, "instance_id", instance_id)
    return measure


def _define_whole(label: str, summary: str, truncated: Measure) -> Measure:
    return _fix_cutoff(truncated, WHOLE_RANKING, label=label, summary=summary, truncated=truncated)


_MAP_AT_R = Measure(
    "map@r",
    "mAP at R",
    "Precision at each relevant image among the first R results, summed and divided by R, the number of "
    "relevant images.",
    formulas.compute_average_precision_at_r,
    lambda counts, lengths, fixed_hits, k: chance.expect_average_precision(
        counts, lengths, fixed_hits, counts
    ),
)
BUILT_IN_MEASURES = (
    Measure(
        "precision",
        "Precision at {k}",
        "The share of the first k results that are relevant.",
        formulas.compute_precision,
        lambda counts, lengths, fixed_hits, k: chance.expect_hits(counts, lengths, fixed_hits, k) / k,
    ),
    Measure(
        "recall",
        "Recall at {k}",
        "The share of the relevant images that are among the first k results.",
        formulas.compute_recall,
        lambda counts, lengths, fixed_hits, k: chance.expect_hits(counts, lengths, fixed_hits, k) / counts,
    ),
    _define_whole(
        "mAP",
        "Precision at each relevant image of the whole ranking, averaged.",
        Measure(
            "map",
            "mAP at {k}",
            "Precision at each relevant image among the first k results, summed and divided by the number "
            "of all relevant images.",
            formulas.compute_average_precision,
            chance.expect_average_precision,
        ),
    ),
    Measure(
        "crossover",
        "Crossover",
        "Precision after as many results as there are relevant images, where it equals recall.",
        formulas.compute_crossover,
        lambda counts, lengths, fixed_hits, k: (
            chance.expect_hits(counts, lengths, fixed_hits, counts) / counts
        ),
    ),
    Measure(
        "f1",
        "F1 at {k}",
        "The harmonic mean of precision and recall at k.",
        formulas.compute_f1,
        lambda counts, lengths, fixed_hits, k: (
            2 * chance.expect_hits(counts, lengths, fixed_hits, k) / (k + counts)
        ),
    ),
    Measure(
        "success",
        "Success at {k}",
        "Whether any of the first k results is relevant.",
        formulas.compute_success,
        chance.expect_success,
    ),
    _define_whole(
        "nDCG",
        "The grades of the whole ranking, discounted by rank, relative to those of a perfect ranking.",
        Measure(
            "ndcg",
            "nDCG at {k}",
            "The grades of the first k results, discounted by rank, relative to those of a perfect ranking.",
            formulas.compute_ndcg,
            chance.expect_ndcg,
            takes_ranking=True,
        ),
    ),
    _define_whole(
        "MRR",
        "One over the rank of the first relevant image.",
        Measure(
            "mrr",
            "MRR at {k}",
            "One over the rank of the first relevant image, or 0 if it is not among the first k results.",
            formulas.compute_reciprocal_rank,
            chance.expect_reciprocal_rank,
        ),
    ),
    Measure(
        "anmrr",
        "ANMRR",
        "MPEG-7's normalized mean rank of the relevant images. Lower is better: 0 is perfect.",
        formulas.compute_nmrr,
        chance.expect_nmrr,
        takes_ranking=True,
        is_loss=True,
    ),
    Measure(
        "map-trapezoid",
        "mAP (trapezoid)",
        "The area under the precision-recall curve by the trapezoid rule, as Oxford and Holidays define it.",
        formulas.compute_trapezoid_average_precision,
        chance.expect_trapezoid_average_precision,
    ),
    Measure(
        "ns-score",
        "N-S score",
        "The number of relevant images among the first four results, as UKBench defines it.",
        formulas.compute_ns_score,
        lambda counts, lengths, fixed_hits, k: chance.expect_hits(counts, lengths, fixed_hits, NS_DEPTH),
    ),
)


class _MeasureRegistry(Registry[Measure]):
    """A user's measure may shadow an optional built-in one, so that new built-ins break no plug-in."""

    def register(self, entry: Measure, *, replace: bool = False) -> Measure:
        is_optional = entry.name not in DEFAULT_MEASURES and self.get(entry.name) in BUILT_IN_MEASURES
        return super().register(entry, replace=replace or is_optional)

    def unregister(self, name: str) -> None:
        if built_in := next((entry for entry in BUILT_IN_MEASURES if entry.name == name), None):
            self.register(built_in, replace=True)
        else:
            super().unregister(name)


MEASURES = _MeasureRegistry("measure", BUILT_IN_MEASURES)

# The hash of the package's source covers the built-in measures, so their names identify them in cache keys.
# Any other measure can depend on arbitrary state, so only the same object has the same id.
for _measure in (*BUILT_IN_MEASURES, _MAP_AT_R):
    _assign_id(_measure, _measure.name)
    if _measure.truncated:
        _assign_id(_measure.truncated, _measure.name)


def format_measure_names() -> str:
    """Return every form of name that `parse_measure` accepts, for help texts."""
    names = (
        f"{name}[@K]" if "{k}" in (measure.truncated or measure).label else name
        for name, measure in MEASURES.items()
    )
    return ", ".join([*names, _MAP_AT_R.name])


def parse_measure(name: str, k: int = 10) -> Measure:
    """Return the measure called `name`, or raise SettingError.

    Parameters
    ----------
    name : str
        A key of MEASURES, optionally with a cutoff as in "ndcg@20", or "map@r". Without a cutoff, "map",
        "ndcg" and "mrr" cover the whole ranking, and the others take the evaluation's k.
    k : int
        That k. It is only validated, since the measure receives it when it scores.

    Returns
    -------
    Measure
    """
    check_positive_integer("k", k)
    if (key := normalize_key(name)) == _MAP_AT_R.name:
        return _MAP_AT_R
    base_name, has_cutoff, cutoff_text = key.partition("@")
    if base_name not in MEASURES:
        raise SettingError(f"Unknown measure {name!r}. Choose from: {format_measure_names()}.")
    if not has_cutoff:
        return MEASURES[base_name]
    measure = MEASURES[base_name].truncated or MEASURES[base_name]
    if "{k}" not in measure.label:
        raise SettingError(f"Invalid measure {name!r}: {base_name} takes no cutoff.")
    cutoff: Any = int(cutoff_text) if cutoff_text.isdecimal() and len(cutoff_text) < 20 else cutoff_text
    check_positive_integer(f"cutoff of {base_name}", cutoff)
    return _fix_cutoff(measure, cutoff, name=f"{base_name}@{cutoff}", label=measure.format_title(cutoff))


def resolve_measures(requested: MeasureNames = None) -> list[Measure]:
    """Return DEFAULT_MEASURES, those that users registered, and those `requested`, each once."""
    entries = [requested] if isinstance(requested, str) else [] if requested is None else requested
    measures = [
        *(
            entry
            for name, entry in MEASURES.items()
            if name in DEFAULT_MEASURES or entry not in BUILT_IN_MEASURES
        ),
        *(entry if isinstance(entry, Measure) else parse_measure(entry) for entry in entries),
    ]
    return list({measure.name: measure for measure in measures}.values())


def get_measures_key(requested: MeasureNames = None) -> str:
    """Return a cache key for `resolve_measures(requested)`, which changes with the registered measures."""
    return hash_strings(*(measure.instance_id for measure in resolve_measures(requested)))


def score_ranking(
    grades: np.ndarray, measure: str, k: int = 10, *, length: int | None = None, max_relevant_count: int = 0
) -> float:
    """Score one ranking.

    Parameters
    ----------
    grades : ndarray of shape (ranking_length,)
        In rank order: positive or true for relevant, negative for junk.
    measure : str
    k : int
    length : int, optional
        How many of `grades` were retrieved; by default all.
    max_relevant_count : int, optional
        For ANMRR, the most relevant images that any query has; by default this query's.

    Returns
    -------
    score : float
        NaN if no image is relevant.
    """
    entry, rows = parse_measure(measure, k), np.asarray(grades)[np.newaxis]
    if not (rows > 0).any():
        return np.nan
    ranking = judge_rankings(np.arange(rows.size)[np.newaxis, :length], rows, 0, max_relevant_count)
    return float(entry.compute_scores(ranking, k)[0])
