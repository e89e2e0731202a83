"""Evaluating both papers' settings, and the combined report."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..datasets import Collection
from ..evaluation import Evaluation, Protocol
from ..experiments import sweep
from ..methods import Method, paper_settings
from ..report import Report, Table, get_shared_provenance, serialize_evaluation
from ..runtime import Progress, ignore_progress, show_notebook_progress
from . import girgis_reda, patil
from .girgis_reda import CUTOFF, SingleQueryDistribution
from .published import Conclusion, load_published_figures

CAVEAT = (
    "The paper doesn't say which queries it used, and it leaves steps of its method open. "
    "Our readings may differ from the authors' code, so a difference shows no error of theirs."
)


def list_all_settings() -> list[Method]:
    """List the distinct methods in both papers' tables."""
    return list(
        dict.fromkeys([*paper_settings(), *girgis_reda.list_table_7_settings(), *patil.list_settings()])
    )


@dataclass(frozen=True)
class Reproduction:
    """Both papers' tables and conclusions on one collection.

    Attributes
    ----------
    runs : dict of Method to Evaluation
        One for each of `list_all_settings()`.
    is_wang : bool
        Whether the categories are the published ones. Otherwise only the averages are compared.
    """

    runs: dict[Method, Evaluation]
    is_wang: bool

    @classmethod
    def from_runs(cls, collection: Collection, runs: Sequence[Evaluation]) -> Reproduction:
        is_wang = collection.is_wang and set(runs[0].categories) == set(
            girgis_reda.get_published_table(1)["hits"]
        )
        return cls({run.method: run for run in runs if isinstance(run.method, Method)}, is_wang)

    @property
    def girgis_reda_tables(self) -> list[Table]:
        return girgis_reda.build_tables(self.runs, self.is_wang)

    @property
    def girgis_reda_conclusions(self) -> list[Conclusion]:
        return girgis_reda.check_conclusions(self.runs, self.is_wang)

    @property
    def patil_tables(self) -> list[Table]:
        return patil.build_tables(self.runs)

    @property
    def patil_conclusions(self) -> list[Conclusion]:
        return patil.check_conclusions(self.runs)

    def sample_single_queries(self) -> SingleQueryDistribution:
        return girgis_reda.sample_single_queries(self.runs)

    def build_report(self) -> Report:
        runs, distribution = list(self.runs.values()), self.sample_single_queries()
        conclusions = [*self.girgis_reda_conclusions, *self.patil_conclusions]
        rows = [
            (claim, "holds" if holds else "does not hold", evidence) for claim, holds, evidence in conclusions
        ]
        tables = [*self.girgis_reda_tables, *self.patil_tables]
        tables.append(Table("The papers' conclusions", ["Conclusion", "Here it", "Evidence"], rows))
        records = [record for table in tables for record in table.to_records()]
        provenance = get_shared_provenance(runs) | {"method": "the papers' settings, literal reading"}
        summary = distribution.format_summary()
        data = provenance | {
            "is_wang": self.is_wang,
            "published": load_published_figures(),
            "tables": [table.to_dict() for table in tables],
            "conclusions": [conclusion._asdict() for conclusion in conclusions],
            "one_query_per_category": {
                "worst": distribution.minimum,
                "best": distribution.maximum,
                "summary": summary,
            },
            "runs": list(map(serialize_evaluation, runs)),
        }
        title = f"The papers' tables on {runs[0].collection}"
        notes = [] if self.is_wang else ["This is not WANG, so the published figures are for other images."]
        return Report(title, provenance, tables, records, data, [*notes, summary, CAVEAT])


@show_notebook_progress
def reproduce(
    collection: Collection, count_query: bool = False, progress: Progress = ignore_progress
) -> Reproduction:
    """Evaluate both papers' settings on `collection`, with every labeled image as a query.

    Parameters
    ----------
    collection : Collection
    count_query : bool
        Whether a query counts as its own first hit.
    progress : callable, optional
    """
    runs = sweep(collection, list_all_settings(), CUTOFF, Protocol(count_query), progress=progress)
    return Reproduction.from_runs(collection, runs)
