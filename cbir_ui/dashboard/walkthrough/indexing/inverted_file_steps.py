"""An inverted file whose words are the bins of the colour histogram."""

import itertools
import math

import numpy as np

import cbir_core as cbir
from cbir_core.imaging import WorkingImage, quantize_colors
from cbir_core.search import InvertedFile, count_color_words

from ....figures.bin_colors import format_bin_name
from ....figures.style import format_css_colors
from ...widgets import controls, display
from ..corpus import ROW_LENGTH, Corpus, open_corpus
from ..lesson import StepContent, StepContext, format_latex_integer
from ..questions import build_maximum_question, build_range_question
from . import charts

SHOWN_LIST_COUNT = 6
SHOWN_WORD_COUNT = 12


def _get_inverted_file(corpus: Corpus, use_idf: bool) -> InvertedFile:
    histograms = corpus.index.encoder.members.vectors[0]
    return corpus.compute(lambda: InvertedFile(count_color_words(histograms), use_idf), "postings", use_idf)


def _count_query_words(corpus: Corpus) -> tuple[np.ndarray, list[int]]:
    """Return each word's count in the query, and the words that occur, most frequent first."""
    (counts,) = count_color_words(corpus.query.vectors[0])
    if not counts.any():
        raise cbir.CbirError("No colour bin covers 1% of this image, so it has no words. Choose another.")
    return counts, np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()


def _get_word_colors(picture: WorkingImage, words: list[int]) -> list[str]:
    """Return the mean colour of the query's pixels in each bin. A bin's centre may have another hue."""
    part = cbir.Part()
    assert part.space and part.bins
    pixels, codes = picture.pixels, quantize_colors(picture.planes, part.space, part.bins)
    return format_css_colors(np.array([pixels[codes == word].mean(axis=0) for word in words], np.uint8))


def _render_results(corpus: Corpus, title: str, similarities: np.ndarray) -> np.ndarray:
    results = corpus.rank_images(-similarities, ROW_LENGTH)
    results = results[similarities[results] > 0]
    verdicts = None if corpus.own_hits is None else corpus.own_hits[results]
    outcome = "" if verdicts is None else f": {verdicts.sum()} relevant"
    corpus.render_row(
        title + outcome if len(results) else "No other image has these words", results, verdicts
    )
    return results


def _format_code(corpus: Corpus, use_idf: bool) -> str:
    return (
        "from cbir_core.search import InvertedFile, count_color_words\n\n"
        f"{corpus.format_search_code()}\n"
        "all_counts = count_color_words(index.encoder.members.vectors[0])\n"
        f"inverted_file = InvertedFile(all_counts, use_idf={use_idf})\n"
        "(counts,) = count_color_words(index.encoder.encode_image(query).vectors[0])\n"
    )


def render_posting_lists(step: StepContext) -> StepContent:
    corpus = open_corpus(step).with_method(cbir.Method())
    inverted_file, (counts, words) = _get_inverted_file(corpus, False), _count_query_words(corpus)
    label = "Lists read, from the query's most frequent word on"
    list_count = controls.render_slider(label, "list-count", 1, len(words), min(3, len(words)))
    start = max(list_count - SHOWN_LIST_COUNT, 0)
    shown_words, image_count = words[start:][:SHOWN_LIST_COUNT], len(corpus.index)
    file_ranks = np.argsort(corpus.index.collection_order)
    postings = {
        f"{format_bin_name(cbir.Part(), word)} ×{counts[word]}": file_ranks[
            inverted_file.get_postings(word)[0]
        ]
        for word in shown_words
    }
    figure = charts.plot_postings(
        postings, _get_word_colors(step.picture, shown_words), list_count - start, image_count
    )
    display.render_chart(figure, "The images in each word's posting list")
    read_counts = counts * np.isin(np.arange(len(counts)), words[:list_count])
    similarities = inverted_file.compute_similarities(read_counts)
    _render_results(
        corpus, f"The best of the {np.count_nonzero(similarities):,} images in these lists", similarities
    )
    lengths = inverted_file.document_frequencies[words].tolist()
    terms = list(map(str, lengths[:list_count]))
    terms = [*terms[:2], r"\dots", terms[-1]] if len(terms) > 3 else terms
    cell_count = image_count * len(counts)
    return corpus.build_content(
        [
            r"\text{a word: 1\% of the pixels, in one bin}",
            rf"\text{{read: }} {' + '.join(terms)}"
            + f" = {format_latex_integer(sum(lengths[:list_count]))}" * (list_count > 1),
            rf"\text{{a scan: }} {format_latex_integer(image_count)} \times {len(counts)} = "
            + format_latex_integer(cell_count),
        ],
        _format_code(corpus, False) + f"words = (-counts).argsort(kind='stable')[:{list_count}]\n"
        "inverted_file.document_frequencies[words].sum()  # the postings that are read",
        build_range_question(
            "Reading all the query's lists costs what share of a scan?",
            {"Under 2%": 0.02, "2% to 20%": 0.2, "Over 20%": math.inf},
            sum(lengths) / cell_count,
            f"{sum(lengths):,} of {cell_count:,}, or {sum(lengths) / cell_count:.2%}. "
            "The ranking is the same: the other counts would be multiplied by 0.",
        ),
    )


def render_tf_idf(step: StepContext) -> StepContent:
    corpus = open_corpus(step).with_method(cbir.Method())
    use_idf = controls.render_toggle("Multiply each count (tf) by the word's rarity (idf)", "use-idf")
    inverted_file, (counts, words) = _get_inverted_file(corpus, use_idf), _count_query_words(corpus)
    words, frequencies, idf = words[:SHOWN_WORD_COUNT], inverted_file.document_frequencies, inverted_file.idf
    weights = inverted_file.compute_weights(counts)[words]
    figure = charts.plot_word_weights(weights, _get_word_colors(step.picture, words), frequencies[words])
    display.render_chart(figure, "The weights of the query's most frequent words")
    similarities = inverted_file.compute_similarities(counts)
    results = _render_results(
        corpus, f"Ranked by the cosine of {'tf-idf' if use_idf else 'tf'} vectors", similarities
    )
    word = words[0]
    formulas = [
        rf"\text{{idf}}_1 = \ln \tfrac{{{len(corpus.index)}}}{{{frequencies[word]}}} = {idf[word]:.3f}"
        if frequencies[word]
        else r"\text{idf}_1 = 0 \text{: no image has the word}",
        rf"\text{{tf}}_1 \times \text{{idf}}_1 = {counts[word]} \times {idf[word]:.3f} \approx "
        f"{counts[word] * idf[word]:.1f}",
    ]
    if len(results):
        formulas.append(rf"\cos(q, \text{{first result}}) = {similarities[results[0]]:.3f}")
    # Prefer two words whose order idf reverses.
    products = counts * idf
    reversed_pairs = (
        (first, second)
        for first, second in itertools.combinations(words, 2)
        if counts[first] > counts[second] and products[first] < products[second]
    )
    compared_words = next(reversed_pairs, (words[0], words[-1]))
    return corpus.build_content(
        formulas,
        _format_code(corpus, use_idf)
        + "similarities = inverted_file.compute_similarities(counts)\n"
        + (
            "sorted(similarities)[-2]  # the query itself is last"
            if corpus.member_path
            else "similarities.max()"
        ),
        build_maximum_question(
            "Which word has the larger tf × idf?",
            {f"tf {counts[word]} (in {frequencies[word]} images)": products[word] for word in compared_words},
            ".1f",
            "The products: {}.",
        ),
    )
