import cbir_core as cbir
from cbir_core.datasets.loading import SAMPLE_DIRECTORY


def test_the_sample_is_small_and_labeled(sample):
    assert (len(sample), len(sample.categories)) == (360, 12)
    assert sum(file.stat().st_size for file in SAMPLE_DIRECTORY.rglob("*")) < 9_000_000


def test_methods_differ_on_the_sample(sample):
    runs = cbir.sweep(sample, [cbir.Method(), cbir.Method("bin-sums", space="gray", distance="euclidean")])
    assert 0.95 > runs[0].precision > runs[1].precision + 0.1
