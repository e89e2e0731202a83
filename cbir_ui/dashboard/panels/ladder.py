"""The steps from the first paper's best setting to the `best` preset, scored."""

from collections.abc import Mapping

import cbir_core as cbir
from cbir_core.report import build_ladder_report

from ...figures import evaluation as evaluation_figures
from ...figures import reports
from ..services import computations
from ..services.admission import Workload
from ..services.context import PageContext, build_command
from ..widgets import display, downloads
from ..widgets.confirmation import require_confirmation


def _build_ladder_command(context: PageContext, protocol: cbir.Protocol) -> str:
    return build_command(context, "sweep", ladder=True, count_query=protocol.count_query)


def render_ladder(
    context: PageContext, protocol: cbir.Protocol, is_compact: bool = False
) -> dict[str, cbir.Evaluation]:
    methods = cbir.list_ablation_methods()
    workload = Workload(list(methods.values()), 10, protocol, _build_ladder_command(context, protocol))
    require_confirmation(context, workload, "Measure the five rungs")
    runs = dict(zip(methods, computations.get_evaluations(context, workload), strict=True))
    display.render_chart(evaluation_figures.plot_ladder(runs, is_compact), "Precision and mAP on each rung")
    return runs


def render_ladder_downloads(
    context: PageContext, protocol: cbir.Protocol, runs: Mapping[str, cbir.Evaluation]
) -> None:
    command = _build_ladder_command(context, protocol)
    downloads.render_downloads(
        "ladder", lambda: build_ladder_report(runs), lambda: reports.plot_ladder_report(runs), command
    )
