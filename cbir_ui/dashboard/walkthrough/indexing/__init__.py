"""Indexing: how to find the nearest images without comparing the query with all of them."""

from ..lesson import Step
from . import exact_steps, graph_steps, inverted_file_steps, recall_steps

STEPS = (
    Step(
        "Exhaustive search",
        "Without an index, the best match may be the last image.",
        exact_steps.render_exhaustive_search,
        True,
    ),
    Step(
        "The inverted file",
        "Treat colours as words, and list the images that have each.",
        inverted_file_steps.render_posting_lists,
        True,
    ),
    Step("tf-idf", "A rare word says more than a common one.", inverted_file_steps.render_tf_idf),
    Step(
        "Lower bounds",
        "A cheap bound rules most images out, and loses nothing.",
        exact_steps.render_lower_bounds,
        True,
    ),
    Step(
        "A walk through a graph",
        "Move to whichever neighbour is nearest to the query.",
        graph_steps.render_greedy_walk,
        True,
    ),
    Step(
        "A wider beam", "Keep several candidates, and dead ends matter less.", graph_steps.render_beam_search
    ),
    Step(
        "Recall against time",
        "An approximate search trades missed neighbours for speed.",
        recall_steps.render_recall_curve,
        True,
    ),
    Step(
        "Diffusion",
        "The graph can re-rank too: lift what the neighbours lead to.",
        graph_steps.render_diffusion,
    ),
)
