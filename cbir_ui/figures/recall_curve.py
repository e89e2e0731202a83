"""Approximate search's recall against its time."""

from plotly.graph_objects import Figure

from cbir_core.experiments import RecallCurve

from .style import BLUE, ORANGE, build_axis, build_figure, build_line


def plot_recall_curve(curve: RecallCurve) -> Figure:
    """One marker per effort, and one for the exact search."""
    times = [1000 * point.seconds for point in curve.points]
    recalls = [point.recall for point in curve.points]
    hover = "Recall %{y:.3f} in %{x:.2f} ms<extra></extra>"
    traces = [
        build_line(times, recalls, "Approximate, by effort", BLUE)
        | {"mode": "lines+markers+text", "customdata": [point.effort for point in curve.points]}
        | {"textposition": "bottom right", "marker": {"size": 8, "color": BLUE}, "cliponaxis": False}
        | {"texttemplate": "%{customdata:.0f}", "hovertemplate": "Effort %{customdata}<br>" + hover},
        build_line([1000 * curve.exact_seconds], [1.0], "Exact", ORANGE)
        | {"mode": "markers", "marker": {"size": 12, "symbol": "diamond", "color": ORANGE}}
        | {"hovertemplate": hover, "cliponaxis": False},
    ]
    return build_figure(
        traces,
        440,
        "Recall against time",
        curve.provenance["protocol"],
        right_margin=32,
        stem="recall-against-time",
        methods={"A": curve.provenance["method_label"]},
        xaxis=build_axis("Median time of one query (ms)", type="log"),
        yaxis=build_axis(f"Share of the exact top {curve.k}", range=[min(*recalls, 0.9) - 0.08, 1.02]),
    )
