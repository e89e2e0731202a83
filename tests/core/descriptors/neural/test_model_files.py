"""Models in directories and on a mock of Hugging Face: identity, downloads and unusable files."""

import dataclasses
import hashlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from tiny_models import import_transformers, save_dinov2, save_model

import cbir_core as cbir
from cbir_core import limits
from cbir_core.descriptors import DESCRIPTORS
from cbir_core.descriptors.neural import checkpoints, hub
from cbir_core.methods import build_method
from cbir_core.runtime import count_workers

NAME = "owner/Tiny-Model"
METHOD = cbir.Method("dinov2", model=NAME)


@pytest.fixture
def photos(sample):
    return cbir.open_uploads((path, sample.read(path)) for path in sample.paths[::15][:6])


@pytest.fixture
def model_directory(tiny_dinov2, tmp_path):
    return Path(shutil.copytree(tiny_dinov2, tmp_path / "My Models + C++ > 2"))


def get_vectors(photos, model):
    index = cbir.build_index(photos, cbir.Method("dinov2", model=model))
    return index.encoder.members.vectors[0].to_dense()


class MockHub:
    """An HTTP transport that serves `files` as the repository NAME."""

    def __init__(self, httpx, directory):
        self.httpx, self.revision, self.requests, self.is_online = httpx, "a" * 40, [], True
        self.files = {file.name: file.read_bytes() for file in Path(directory).iterdir()}

    def handle_request(self, request):
        self.requests.append(request)
        if not self.is_online:
            raise self.httpx.ConnectError("Network is unreachable", request=request)
        if request.url.path == f"/api/models/{NAME}":
            siblings = [{"rfilename": name, "size": len(data)} for name, data in self.files.items()]
            return self.httpx.Response(200, json={"id": NAME, "sha": self.revision, "siblings": siblings})
        if not request.url.path.startswith(f"/{NAME}/resolve/"):
            return self.httpx.Response(404, headers={"X-Error-Code": "RepoNotFound"})
        data = self.files[request.url.path.rpartition("/")[2]]
        headers = {"X-Repo-Commit": self.revision, "ETag": hashlib.sha256(data).hexdigest()}
        return self.httpx.Response(200, headers=headers, content=data)

    def list_downloads(self):
        paths = (request.url.path for request in self.requests if request.method == "GET")
        return [path.rpartition("/")[2] for path in paths if "/resolve/" in path]


@pytest.fixture
def mock_hub(tiny_dinov2, tmp_path, monkeypatch):
    import httpx2
    import huggingface_hub
    from huggingface_hub.utils._http import default_client_factory

    server = MockHub(httpx2, tiny_dinov2)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    transport = httpx2.MockTransport(server.handle_request)
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=transport))
    hub.fetch_listing.cache_clear()
    yield server
    huggingface_hub.set_client_factory(default_client_factory)
    hub.fetch_listing.cache_clear()


def test_a_model_is_downloaded_once_with_progress_and_then_works_offline(mock_hub, photos, tiny_dinov2):
    expected_files, stages = dict(mock_hub.files), []
    mock_hub.files |= {"pytorch_model.bin": b"pickle", "modeling.py": b"code", "onnx/config.json": b"{}"}
    assert DESCRIPTORS["dinov2"].get_download_bytes(model=NAME) == sum(map(len, expected_files.values()))
    key, label = METHOD.key, METHOD.label
    assert cbir.estimate(photos, [METHOD]).extraction_seconds > 0.1 * len(photos) / count_workers()
    assert (mock_hub.list_downloads(), METHOD.version) == ([], "")

    cbir.build_index(photos, METHOD, progress=lambda *arguments: stages.append(arguments))
    assert sorted(mock_hub.list_downloads()) == sorted(expected_files)
    assert stages[0] == (f"Downloading {NAME} (MB)", 0, 1)
    assert (f"Downloading {NAME} (MB)", 1, 1) in stages

    mock_hub.requests.clear()
    hub.fetch_listing.cache_clear()
    assert (METHOD.key, METHOD.label, METHOD.get_settings()["method_version"]) == (key, label, "a" * 12)
    assert DESCRIPTORS["dinov2"].get_download_bytes(model=NAME) == 0
    np.testing.assert_allclose(get_vectors(photos, NAME), get_vectors(photos, tiny_dinov2), atol=1e-6)
    assert mock_hub.requests == []


def test_a_cancelled_download_continues_with_the_missing_files(mock_hub, photos):
    def cancel(stage, done, total):
        if "model.safetensors" in mock_hub.list_downloads():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cbir.build_index(photos, METHOD, progress=cancel)
    assert DESCRIPTORS["dinov2"].get_download_bytes(model=NAME) == len(mock_hub.files["model.safetensors"])
    mock_hub.requests.clear()
    cbir.build_index(photos, METHOD)
    assert mock_hub.list_downloads() == ["model.safetensors"]


def test_features_are_not_cached_under_an_outdated_revision(mock_hub, photos):
    key, mock_hub.revision = METHOD.key, "b" * 40
    with pytest.raises(cbir.CbirError, match="changed during its download"):
        cbir.build_index(photos, METHOD)
    assert METHOD.key != key
    assert len(cbir.build_index(photos, METHOD)) == len(photos)


def test_an_unreachable_server_is_named(mock_hub, photos):
    mock_hub.is_online = False
    with pytest.raises(cbir.CbirError, match=f"{NAME} is not downloaded, and Hugging Face is unreachable"):
        cbir.build_index(photos, METHOD)
    assert METHOD.version == ""


@pytest.mark.parametrize(
    ("model", "expected"),
    [("owner/misspelt", "was not found"), ("/no/such directory", "is neither a directory nor a name")],
)
def test_an_unknown_model_is_named(mock_hub, model, expected):
    with pytest.raises(cbir.CbirError, match=f"{model} {expected}"):
        DESCRIPTORS["dinov2"].get_download_bytes(model=model)


@pytest.mark.parametrize(
    ("removed_file", "expected"),
    [
        ("config.json", "no config.json"),
        ("preprocessor_config.json", "no image processor"),
        ("model.safetensors", "only pickled weights"),
    ],
)
def test_an_unusable_model_is_rejected_before_any_download(
    mock_hub, model_directory, photos, removed_file, expected
):
    mock_hub.files["pytorch_model.bin"] = b"pickle"
    del mock_hub.files[removed_file]
    (model_directory / removed_file).rename(model_directory / "pytorch_model.bin")
    for model in NAME, model_directory:
        with pytest.raises(cbir.CbirError, match=expected):
            get_vectors(photos, model)
    assert mock_hub.list_downloads() == []


def test_a_text_model_is_rejected(photos, tmp_path):
    transformers = import_transformers()
    config = transformers.BertConfig(vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    with pytest.raises(cbir.CbirError, match="not an image model"):
        get_vectors(photos, save_model(tmp_path, transformers.BertModel, config))


@pytest.mark.parametrize("file_name", ["config.json", "preprocessor_config.json", "model.safetensors"])
def test_a_damaged_file_is_reported(model_directory, photos, file_name):
    (model_directory / file_name).write_bytes(b"truncated")
    with pytest.raises(cbir.CbirError, match=r"Can't use .*My Models.* as an image model"):
        get_vectors(photos, model_directory)


def update_config(directory, **changes):
    file = directory / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_missing_weights_are_not_initialised_randomly(model_directory, photos):
    update_config(model_directory, num_hidden_layers=3, stage_names=None, out_features=None, out_indices=None)
    with pytest.raises(cbir.CbirError, match=r"its weights lack \d+ tensors"):
        get_vectors(photos, model_directory)


def test_a_models_own_code_is_never_run(model_directory, photos, tmp_path, tiny_dinov2):
    marker_file = tmp_path / "executed"
    (model_directory / "custom.py").write_text(f"open({str(marker_file)!r}, 'w').close()")
    update_config(model_directory, auto_map={"AutoConfig": "custom.Config", "AutoModel": "custom.Model"})
    np.testing.assert_allclose(
        get_vectors(photos, model_directory), get_vectors(photos, tiny_dinov2), atol=1e-6
    )
    update_config(model_directory, model_type="custom")
    with pytest.raises(cbir.CbirError, match="needs code from its own repository"):
        get_vectors(photos, model_directory)
    assert not marker_file.exists()


def test_sharded_weights_must_be_complete(photos, tiny_dinov2, tmp_path):
    model = save_dinov2(tmp_path, max_shard_size="10KB")
    np.testing.assert_allclose(get_vectors(photos, model), get_vectors(photos, tiny_dinov2), atol=1e-6)
    next(tmp_path.glob("model-00002-*")).unlink()
    with pytest.raises(cbir.CbirError, match="shards"):
        get_vectors(photos, model)


def test_a_directory_is_identified_by_its_content(model_directory, photos, tiny_dinov2):
    method = cbir.Method("dinov2", model=model_directory)
    key, version, vectors = method.key, method.version, get_vectors(photos, model_directory)
    assert version == cbir.Method("dinov2", model=tiny_dinov2).version != ""
    save_dinov2(model_directory, seed=1)
    assert method.key != key and method.version != version
    assert not np.allclose(get_vectors(photos, model_directory), vectors, atol=0.01)


def test_the_home_directory_is_expanded(model_directory, photos, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(model_directory.parent))
    actual = get_vectors(photos, f"~/{model_directory.name}")
    np.testing.assert_allclose(actual, get_vectors(photos, model_directory), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    ["A/b", "~/My Models/a+b", r"C:\a b\c", "a = b > c", """it's "new" """, "'a'", 'a="b', "1e+5", "a=b"],
)
def test_any_directory_survives_a_method_string(model):
    parts = [cbir.Part("dinov2", model=model), cbir.Part("resnet", model=model, weight=2)]
    method = cbir.Method(parts=parts, rerank="diffusion")
    assert cbir.parse_method(str(method)) == build_method(method.format_options()) == method
    assert cbir.Method(parts=parts[0]).format_options()["model"] == model


def test_single_quotes_are_accepted():
    assert cbir.parse_method("siglip model = 'a + b'+lbp").parts[0].values == {"model": "a + b"}


@pytest.mark.parametrize("model", ["", " ", "a\0b"])
def test_a_blank_model_is_rejected(model):
    with pytest.raises(cbir.SettingError, match="Invalid model"):
        cbir.Method("dinov2", model=model)


def test_a_shared_server_accepts_only_the_default_model():
    limits.use(limits.HOSTED)
    assert cbir.parse_method("resnet model=microsoft/resnet-50") == cbir.Method("resnet")
    with pytest.raises(cbir.SettingError, match="On a shared server, model must be"):
        cbir.parse_method(f"color + resnet model={NAME}")
    with pytest.raises(cbir.SettingError, match="On a shared server, model must be"):
        cbir.method_grid(descriptor="dinov2", model=["facebook/dinov2-small", NAME])


def test_handcrafted_descriptors_have_no_download_and_no_model_setting():
    assert DESCRIPTORS["color"].get_download_bytes(**cbir.Part().values) == 0
    assert "model" not in cbir.Method().get_settings()


def test_without_the_extra_the_error_says_how_to_install_it(sample, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    check_dependencies = checkpoints.check_dependencies.__wrapped__
    entry = dataclasses.replace(DESCRIPTORS["dinov2"], check_dependencies=check_dependencies)
    DESCRIPTORS.register(entry, replace=True)
    with pytest.raises(cbir.CbirError, match=r"run\.py --neural"):
        cbir.build_index(sample, cbir.Method("dinov2"))
