"""Validation of experiment files, and writing them."""

import tomllib

import pytest
from study_files import EXPERIMENT, replace_text

import cbir_core as cbir
from cbir_core.studies import plan_experiment

pytest_plugins = ["study_files"]

OURS = '"means distance=cubic"'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("measures =", "mesures =", "Unknown key 'mesures'. Did you mean 'measures'?"),
        ("[methods]", "[method]", "Did you mean 'methods'?"),
        (
            "ground_truth",
            "groundtruth",
            "collections.Judged: Unknown key 'groundtruth'. Did you mean 'ground_",
        ),
        ("precision@3", "presicion@3", "Did you mean 'precision@3'?"),
        ("precision@3", "P@3", "Did you mean 'precision@3'?"),
        ("precision@3", "precision@0", "measures: Invalid cutoff of precision 0"),
        ('["precision@3", "map"]', '"map"', "measures must be an array of strings"),
        ('["precision@3", "map"]', "[10]", "measures must be an array of strings"),
        ('["precision@3", "map"]', "[]", "measures is empty"),
        (
            'baseline = "Default"',
            'baseline = "default"',
            "Unknown baseline 'default'. Did you mean 'Default'?",
        ),
        ('baseline = "Default"', "k = true", "k must be an integer, got True"),
        ('baseline = "Default"', "k = 0", "Invalid k 0"),
        ('baseline = "Default"', "seed = -1", "Invalid seed -1"),
        ('baseline = "Default"', "baseline = Default", "line 3, column 12: invalid TOML"),
        ("Ours =", "Default =", "line 11, column"),
        ("Ours =", "v1.2 =", "A name that contains a dot needs quotes"),
        ("Ours =", '" " =', "the name ' ' is blank"),
        (OURS, f'{OURS}\nbaseline = "Ours"', "'baseline' is inside [methods]"),
        (OURS, f"{OURS}\nk = 5", "'k' is inside [methods]"),
        (OURS, "3", "methods.Ours: The value must be a string in quotes or a table, got 3"),
        (OURS, '""', "methods.Ours: Unknown descriptor"),
        (OURS, '"bset"', "Did you mean 'best'?"),
        (OURS, '"means powr=2"', "Did you mean 'power'?"),
        (OURS, '"means distance=cubik"', "Did you mean 'cubic'?"),
        (OURS, '"color + vectors"', 'needs the key vectors = "FILE"'),
        (OURS, '{ run = { Friut = "judged.csv" } }', "Did you mean 'Fruit'?"),
        (OURS, '{ run = "judged.csv" }', "methods.Ours on Fruit: judged.csv, line 1"),
        ('"default"', '{ run = { Fruit = "judged.csv" } }', "baseline needs a run for every collection"),
        ('Fruit = "fruit"', 'Fruit = "friut"', "Did you mean 'fruit'?"),
        ('Fruit = "fruit"', 'Fruit = "sampel"', "Did you mean 'sample'?"),
        ('Fruit = "fruit"', 'Fruit = ""', "The key 'path' is missing or empty"),
        ('Fruit = "fruit"', r'Fruit = "data\wang"', "a backslash starts an escape"),
        ('Fruit = "fruit"', r'Fruit = "data\new"', "a backslash starts an escape"),
        ('Fruit = "fruit"', 'Fruit = { path = "fruit", labels = "none" }', "no labels and no ground_truth"),
        ('Fruit = "fruit"', 'Fruit = { path = "fruit", queries = ["Lemon/1.jpeg"] }', "mean 'Lemon/1.jpg'?"),
        ('"judged.csv"', '"holiday"', "Did you mean 'holidays'?"),
        ('"mine.py"', '"main.py"', "plugins: There is no file or directory"),
    ],
)
def test_an_invalid_file_fails_before_any_extraction(experiment_file, old, new, message):
    replace_text(experiment_file, old, new)
    stages = []
    with pytest.raises(cbir.CbirError) as raised:
        cbir.run_experiment(experiment_file, progress=lambda stage, *_: stages.append(stage))
    assert str(raised.value).startswith("paper.toml: ")
    assert message in str(raised.value)
    assert stages == []


def test_a_missing_or_undecodable_file_names_the_cause(experiment_file):
    with pytest.raises(cbir.CbirError, match=r"Can't read .*other\.toml"):
        cbir.run_experiment(experiment_file.with_name("other.toml"))
    experiment_file.write_bytes(EXPERIMENT.replace("Ours", "Rüben").encode("cp1252"))
    with pytest.raises(cbir.CbirError, match="line 11: the text is not UTF-8"):
        cbir.run_experiment(experiment_file)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_scores(experiment_file, encoding):
    expected = cbir.run_experiment(experiment_file).table["map"].tolist()
    text = EXPERIMENT.replace('"fruit"', r"'..\study\fruit'").replace("\n", "\r\n")
    experiment_file.write_bytes(text.encode(encoding))
    assert cbir.run_experiment(experiment_file).table["map"].tolist() == expected


def test_a_directory_beside_the_file_precedes_a_built_in_collection(experiment_file):
    replace_text(experiment_file, '"fruit"', '"sample"')
    assert len(plan_experiment(experiment_file).benchmarks[0].collection) == 360
    experiment_file.with_name("fruit").rename(experiment_file.with_name("sample"))
    assert len(plan_experiment(experiment_file).benchmarks[0].collection) == 18


@pytest.mark.parametrize("kind", ["sample of queries", "member list", "ground truth", "external queries"])
def test_a_formatted_experiment_repeats_the_sweep(experiment_file, kind):
    directory = experiment_file.parent
    cbir.load_plugin(directory / "mine.py")
    collection = cbir.open_collection(directory / "fruit")
    rows = [f"{path},{index % 5},{index % 7}" for index, path in enumerate(collection.paths)]
    (directory / "vectors.csv").write_text("\n".join(rows))
    (directory / "their.run").write_text("Lemon/1.jpg Q0 Lemon/2.jpg 1 0.5 tag\n")
    methods = [cbir.parse_method(text) for text in ("means power=2 distance=cubic", "default", "lbp + color")]
    if kind == "external queries":
        protocol = cbir.Protocol(per_category=2, queries=cbir.open_collection("sample"))
    else:
        methods += [
            cbir.Method(cbir.load_vectors(collection, directory / "vectors.csv")),
            cbir.load_run(directory / "their.run", collection),
        ]
        protocol = {
            "sample of queries": cbir.Protocol(count_query=True, per_category=5, seed=7),
            "member list": cbir.Protocol(queries=["Lemon/1.jpg", "Tomato/4.jpg"]),
            "ground truth": cbir.Protocol(
                ground_truth=cbir.load_ground_truth(directory / "judged.csv", collection)
            ),
        }[kind]
    measures = ["recall", "ndcg@5"]
    expected = [
        {name: run.overall[name] for name in measures}
        for run in cbir.sweep(collection, methods, 4, protocol, measures=measures)
    ]
    text = cbir.format_experiment(
        collection_name='My "fruit".v2',
        path="fruit",
        methods=[*methods, methods[0]],
        measures=measures,
        k=4,
        protocol=protocol,
        plugins=["mine.py"],
        vectors="vectors.csv",
        queries=str(cbir.datasets.SAMPLE_DIRECTORY) if kind == "external queries" else None,
    )
    experiment_file.write_text(text, "utf-8")
    runs = cbir.run_experiment(experiment_file).report.data["runs"]
    assert [run["measures"] for run in runs] == expected
    assert {run["collection"] for run in runs} == {'My "fruit".v2'}
    assert tomllib.loads(text)["baseline"] == "means distance=cubic power=2"
