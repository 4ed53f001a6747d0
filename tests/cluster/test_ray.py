"""Two Ray nodes with a job server, S3 and the Hub. Every run must give the reference's bytes."""

import io
import os
import secrets
import signal
import threading
import zipfile
from contextlib import suppress

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evenlex
from cluster.corpora import (
    assert_same,
    finish,
    model_files,
    saved,
    sentences,
    settings,
    start,
    trap,
    wait_until,
    write_corpus,
)
from internals import JobServer, load_config, pack
from servers.hub import Hub, card
from servers.s3 import SECRET, free_port
from shards.reading import contents, undisturbed

pytestmark = pytest.mark.slow
NODE = {"num_cpus": 1, "object_store_memory": 100_000_000}


def write_wheel(folder):
    with zipfile.ZipFile(folder / "tiny-1-py3-none-any.whl", "w") as wheel:
        info = "tiny-1.dist-info"
        wheel.writestr("tiny.py", "")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


class Nodes:
    """The cluster's own `evenlex` is broken, so only a shipped copy can run there."""

    def __init__(self, folder, environment):
        (folder / "evenlex.py").write_text("raise ImportError('evenlex was not shipped')")
        write_wheel(folder)
        self.hub, port = Hub(), free_port()
        self.jobs = f"http://127.0.0.1:{port}"
        self.environment = environment | self.hub.environment
        self.environment |= {
            "PYTHONPATH": str(folder),
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(folder),
            "RAY_health_check_period_ms": "1000",
        }
        from ray.cluster_utils import Cluster

        self.cluster = Cluster(shutdown_at_exit=False)
        self.add(include_dashboard=True, dashboard_port=port)
        self.second = self.add()

    def add(self, **options):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.environment.items():
                patch.setenv(name, value)
            return self.cluster.add_node(**NODE, **options)

    def busy_workers(self, *nodes):
        found = []
        for node in nodes or self.cluster.list_all_nodes():
            for child in psutil.Process(node.all_processes["raylet"][0].process.pid).children():
                with suppress(psutil.Error):
                    found += [child] * "".join(child.cmdline()).startswith("ray::_execute")
        return found

    def kill_busy_workers(self):
        for worker in self.busy_workers():
            with suppress(psutil.NoSuchProcess):
                worker.kill()

    def train(self, config, folder):
        address = {"RAY_ADDRESS": self.cluster.address}
        return start("train", saved(config, folder), "engine=auto", env=address)

    def command(self, *arguments, **options):
        """The client has no credentials for the store, and an address that must be ignored."""
        env = {"AWS_SECRET_ACCESS_KEY": "", "RAY_ADDRESS": "http://127.0.0.1:9"}
        return start(*arguments, "--address", self.jobs, env=env, **options)

    def records(self):
        return JobServer(self.jobs)._client.list_jobs()


@pytest.fixture(scope="module")
def nodes(s3_server, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_API_SERVER_ADDRESS", "http://127.0.0.1:9")
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
        nodes = Nodes(tmp_path_factory.mktemp("nodes"), s3_server.environment)
        yield nodes
        nodes.cluster.shutdown()
        nodes.hub.close()


def test_a_job_reads_and_writes_s3(nodes, bucket, stored, reference, tmp_path):
    config = saved(settings(bucket, engine="auto", workers=None), tmp_path)
    job, log = finish(nodes.command("submit", config))
    run = assert_same(f"{bucket}/run", reference, stored)
    assert "bpe, 300 tokens" in log and "ray" in run.manifest["versions"]
    assert finish(nodes.command("status", job.strip()))[0] == "succeeded\n"
    assert finish(nodes.command("logs", job.strip()))[0] in log
    [record] = [record for record in nodes.records() if record.submission_id == job.strip()]
    assert "pip" not in record.runtime_env
    assert SECRET not in f"{nodes.records()} {log} {run.manifest}"

    log = finish(nodes.command("submit", config, "trainer.vocab_size=200"), status=2)[1]
    assert "replace it with --overwrite" in log
    finish(nodes.command("submit", config, "trainer.vocab_size=200", "--overwrite"))
    assert evenlex.open_run(run.url).tokenizer.get_vocab_size() == 200


def test_a_job_ships_local_inputs_and_reads_the_hub(nodes, bucket, hub, tmp_path, monkeypatch):
    rows = io.BytesIO()
    pq.write_table(pa.table({"text": sentences("rus", 200)}), rows)
    files = {"README.md": card({"rus": {"train": "rus/*"}}), "rus/0.parquet": rows.getvalue()}
    for server in (nodes.hub, hub):
        server.publish("datasets/owner/corpus", files)
    write_corpus(tmp_path / "venv/é [1]", [("ell", 1), ("eng", 3)])
    for language in ("ell", "eng", "rus"):
        (tmp_path / f"{language}.txt").write_text("\n".join(sentences(language, 9, "dev")))
    corpus = ["venv/é [1]/{language}/*.txt", {"dataset": "owner/corpus", "subset": "{language}"}]
    trainer = {"type": "parity_bpe", "vocab_size": 300, "dev": "{language}.txt"}
    config = settings(bucket, engine="auto", corpus=corpus, trainer=trainer)
    monkeypatch.chdir(tmp_path)
    finish(nodes.command("submit", saved(config, tmp_path)))
    local = evenlex.train(config | {"output": "local"})
    assert model_files(evenlex.open_run(f"{bucket}/run")) == model_files(local)
    assert "already finished" in finish(nodes.command("submit", saved(config, tmp_path)))[1]


def test_missing_dependencies_are_installed(nodes, bucket, stored, reference):
    server = JobServer(nodes.jobs)
    job = server.submit(pack(load_config(settings(bucket)), False), ["tiny>=1", "numpy"], ["train"])
    log = "".join(server.follow(job))
    assert server.state(job).name == "succeeded", (server.state(job), log)
    assert "tiny>=1" in server._client.get_job_info(job).runtime_env["pip"]["packages"]
    assert_same(f"{bucket}/run", reference, stored)


def test_a_stopped_job_resumes(nodes, bucket, stored, reference, s3_server, tmp_path):
    config, release = saved(settings(bucket, engine="ray"), tmp_path), threading.Event()
    reached = trap(s3_server, "GET", ".partial", lambda: release.wait(120))
    job = finish(nodes.command("submit", config, "--no-wait"))[0].strip()
    assert reached.wait(120)
    assert finish(nodes.command("status", job))[0] == "running\n"
    assert finish(nodes.command("stop", job))[0] == "stopped\n"
    release.set()
    assert "Resuming" in finish(nodes.command("submit", config))[1]
    assert_same(f"{bucket}/run", reference, stored)


def test_mistakes_with_the_job_server(nodes):
    assert "has no job nothing" in finish(nodes.command("status", "nothing"), status=2)[1]
    wrong = start("logs", "nothing", "--address", nodes.jobs, env={"RAY_AUTH_TOKEN": "0" * 32})
    assert "RAY_AUTH_TOKEN" in finish(wrong, status=2)[1]
    not_jobs = start("stop", "nothing", "--address", nodes.cluster.address)
    assert "usually on port 8265" in finish(not_jobs, status=2)[1]


def test_a_worker_gives_the_same_message_as_a_thread(nodes, tmp_path, expected):
    with open(tmp_path / "corpus/eng/5.txt", "ab") as file:
        file.write(b"fine\n" * 500_000 + b"caf\xe9\n")
    on_ray = finish(nodes.train(settings(tmp_path), tmp_path), status=2)[1]
    on_threads = finish(start("train", saved(settings(tmp_path), tmp_path)), status=2)[1]
    assert "5.txt" in on_ray and on_ray.partition("Error:")[2] == on_threads.partition("Error:")[2]


def test_thinning_on_workers_gives_the_same_bytes(nodes, tmp_path):
    write_corpus(tmp_path / "corpus", [("eng", 2), ("rus", 2)], lines=20_000)
    with open(tmp_path / "corpus/eng/long.txt", "w") as file:
        file.writelines(f"{number**12:x}\n" for number in range(10**6, 10**6 + 100_000))
    trainer = {"vocab_size": 300, "memory": "480MB"}
    finish(nodes.train(settings(tmp_path, trainer=trainer), tmp_path))
    local = evenlex.train(settings(tmp_path, "local", trainer=trainer))
    assert local.manifest["thinning"]
    assert model_files(evenlex.open_run(tmp_path / "run")) == model_files(local)


def test_a_killed_worker(nodes, bucket, stored, reference, s3_server, tmp_path):
    trap(s3_server, "PUT", ".receipt", nodes.kill_busy_workers)
    assert "Trying it again" in finish(nodes.train(settings(bucket), tmp_path))[1]
    assert_same(f"{bucket}/run", reference, stored)


def test_tokenize_with_a_killed_worker(nodes, bucket, s3_server, tmp_path):
    command, reference = undisturbed(bucket, tmp_path)
    trap(s3_server, "PUT", ".idx", nodes.kill_busy_workers)
    log = finish(start(*command, env={"RAY_ADDRESS": nodes.cluster.address}))[1]
    assert "Trying it again" in log and contents(f"{bucket}/shards") == reference


def test_tokenize_as_a_job_ships_its_corpus_and_model(nodes, bucket, tmp_path):
    command, reference = undisturbed(tmp_path, tmp_path)
    assert "stranded" in finish(nodes.command(*command), status=2)[1]
    for said in ("1,100 documents", "already written"):
        assert said in finish(nodes.command(*command[:-1], f"{bucket}/shards"))[1]
        written = contents(f"{bucket}/shards")
        assert written.keys() == reference.keys()
        assert {name for name in written if written[name] != reference[name]} == {"/manifest.json"}


def test_a_lost_node(nodes, bucket, stored, reference, s3_server, tmp_path):
    release = threading.Event()

    def hold_pieces(method, path):
        return method == "PUT" and ".par" in path and not release.wait(120)

    s3_server.refuse = hold_pieces
    process = nodes.train(settings(bucket), tmp_path)
    wait_until(lambda: nodes.busy_workers(nodes.second))
    [worker] = nodes.busy_workers(nodes.second)
    worker.suspend()  # it would outlive its node for a moment, and finish
    nodes.cluster.remove_node(nodes.second, allow_graceful=False)
    with suppress(psutil.NoSuchProcess):
        worker.kill()
    release.set()
    try:
        assert "Trying it again" in finish(process)[1]
    finally:
        nodes.second = nodes.add()
    assert_same(f"{bucket}/run", reference, stored)


def test_ctrl_c_leaves_the_cluster_idle(nodes, bucket, stored, reference, s3_server, tmp_path):
    release = threading.Event()
    reached = trap(s3_server, "GET", ".partial", lambda: release.wait(120))
    process = nodes.train(settings(bucket), tmp_path)
    assert reached.wait(120)
    process.send_signal(signal.SIGINT)
    assert "resumes" in finish(process, status=130)[1]
    wait_until(lambda: not nodes.busy_workers())
    release.set()
    assert "Resuming" in finish(start("train", saved(settings(bucket), tmp_path)))[1]
    assert_same(f"{bucket}/run", reference, stored)


def test_without_a_cluster_ray_starts_its_own(tmp_path, expected, reference):
    process = start("train", saved(settings(tmp_path), tmp_path), "engine=ray", env=alone())
    wait_until(lambda: list(tmp_path.glob("run/counts/*/*")) or process.poll() is not None)
    children = psutil.Process(process.pid).children(recursive=True)
    finish(process)
    assert_same(tmp_path / "run", reference, expected)
    assert children and not psutil.wait_procs(children, timeout=30)[1]


def test_a_task_that_always_runs_out_of_memory(tmp_path, expected):
    with open(tmp_path / "corpus/eng/0.txt", "a") as file:
        file.write("long enough for the monitor to look\n" * 2_000_000)
    tight = {"RAY_memory_usage_threshold": "0.001", "RAY_memory_monitor_refresh_ms": "20"}
    config = saved(settings(tmp_path, engine="ray", workers=1), tmp_path)
    log = finish(start("train", config, env=alone() | tight), status=2)[1]
    assert "4 times (OutOfMemoryError)" in log and "lower `workers`" in log


def alone():
    """Out of sight of the shared cluster."""
    return {"RAY_TMPDIR": f"{os.environ['RAY_TMPDIR']}/own"}
