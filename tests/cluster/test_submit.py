"""What a job is made of, and what is refused, with no cluster running."""

import os
from pathlib import Path

import datasets
import pytest
import yaml

import evenlex
from cluster.corpora import finish, saved, settings, start
from evenlex import UserError
from internals import _execute, load_config, storage, submit_bundle
from servers.s3 import free_port


def packed(root, shared_disk=False, **changes):
    config = load_config(settings(root) | {"output": "s3://bucket/run"} | changes)
    return submit_bundle.pack(config, shared_disk)


def unpacked(data, folder, monkeypatch):
    monkeypatch.chdir(folder)  # so that it is changed back
    Path("bundle.zip").write_bytes(data)
    return submit_bundle.unpack("bundle.zip")[0]


@pytest.mark.parametrize("key", ["output", "counts"])
def test_a_stranded_output_is_refused(tmp_path, expected, key):
    with pytest.raises(UserError, match=f"{key} is here, which would be stranded"):
        packed(tmp_path, **{key: "here"})


def test_what_cannot_be_shipped_is_refused(tmp_path, expected, monkeypatch):
    with pytest.raises(UserError, match="No file matches"):
        packed(tmp_path, evaluate="missing/{language}.txt")
    with pytest.raises(UserError, match="cannot be shipped"):
        packed(tmp_path, corpus={"dataset": tmp_path / "corpus"})
    with pytest.raises(UserError, match="cannot be shipped"):
        packed(tmp_path, corpus=datasets.Dataset.from_dict({"text": ["a"]}))
    monkeypatch.setattr(submit_bundle, "MOST_BYTES", 10_000)
    with pytest.raises(UserError, match="Put them in object storage"):
        packed(tmp_path)


def test_a_bundle_holds_every_local_input(tmp_path, expected, bucket, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evenlex.train(settings(".", "old"))
    trainer = {"extend": "old", "num_merges": 20}
    at_home = evenlex.train(settings(".", trainer=trainer))
    data = packed(".", output=f"{bucket}/run", trainer=trainer)
    os.rename("corpus", "gone")
    os.rename("old", "gone too")
    config = unpacked(data, tmp_path, monkeypatch)
    assert config.corpus[0].path.startswith(f"{bucket}/run/counts/")
    assert evenlex.train(config).files == at_home.files


def test_with_a_shared_disk_paths_become_absolute(tmp_path, expected, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = unpacked(packed(".", shared_disk=True, output="run"), tmp_path, monkeypatch)
    assert config == load_config(settings(tmp_path)) and not os.path.exists("inputs")


def test_requirements_follow_the_stores_in_use():
    names = [
        text.split(">")[0]
        for text in submit_bundle.requirements(load_config(settings("gs://bucket")))
    ]
    assert {"gcsfs", "polars"} <= set(names) and not {"s3fs", "ray", "pytest"} & set(names)


def test_an_unreachable_cluster_is_refused(tmp_path, expected, monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    config = saved(settings(tmp_path, engine="auto"), tmp_path)
    log = finish(start("submit", config, "--shared-disk", "--address", f"http://a:pw@{address}"), 2)
    assert "Cannot reach" in log[1] and "pw" not in log[1]
    for value, message in ((address, "Cannot reach"), (f"http://{address}", "evenlex submit")):
        monkeypatch.setenv("RAY_ADDRESS", value)
        with pytest.raises(UserError, match=message):
            evenlex.train(config)


def test_a_node_that_cannot_see_the_tables_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "be_patient", lambda: None)  # this process is no worker
    assert "disk that all nodes share" in str(_execute(None, str(tmp_path / "elsewhere")))


def kuberay_example():
    example = Path(__file__).parents[2] / "configs/kuberay/rayjob.yaml"
    return yaml.safe_load_all(example.read_text())


def test_the_kuberay_example_asks_for_a_token():
    """Ray's head does not start without one, and KubeRay ignores the key anywhere else."""
    _, job = kuberay_example()
    assert job["spec"]["rayClusterSpec"]["authOptions"] == {"mode": "token"}


def test_the_kuberay_example_holds_a_valid_config():
    config_map, job = kuberay_example()
    [(name, text)] = config_map["data"].items()
    assert load_config(yaml.safe_load(text)).output.startswith("s3://")
    assert job["spec"]["entrypoint"].endswith(f"/{name}")
