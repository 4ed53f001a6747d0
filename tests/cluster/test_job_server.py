"""`submit` against real heads: behind a faulty proxy, without authentication, and too old."""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import requests

from cluster.corpora import assert_same, finish, saved, settings, start, wait_until
from internals import imports
from servers.gateway import Gateway
from servers.s3 import free_port

pytestmark = pytest.mark.slow
OLD_RAY_PYTHON = os.environ.get("OLD_RAY_PYTHON")  # 3.10 with Ray 2.49.2; `.ci/run` installs it
NO_AUTHENTICATION = {"RAY_AUTH_MODE": "disabled"}
COUNT_SLOWLY = "python -uc 'import time\nfor n in range(4): print(n, \"é\"); time.sleep(2)'"
COUNTED = ["0 é", "1 é", "2 é", "3 é"]


@contextmanager
def head(python, folder):
    """The port of its job server. It has no authentication, and no package index."""
    port, log = free_port(), folder / "ray.log"
    options = {"dashboard-port": port, "num-cpus": 1, "object-store-memory": 10**8}
    options |= {name: free_port() for name in ("port", "dashboard-agent-listen-port")}
    options |= {"node-ip-address": "127.0.0.1", "dashboard-host": "127.0.0.1"}
    env = os.environ | NO_AUTHENTICATION | {"PIP_NO_INDEX": "1", "PYTHONPATH": ""}
    env["RUNTIME_ENV_RETRY_TIMES"] = "1"  # each try copies the whole environment
    env["PATH"] = f"{Path(python).parent}{os.pathsep}{env['PATH']}"
    env["RAY_TMPDIR"] += f"/{port}"  # out of sight of other tests
    command = [python, "-um", "ray.scripts.scripts", "start", "--head", "--block"]
    command += [f"--{name}={value}" for name, value in options.items()]
    with open(log, "w") as file:
        process = subprocess.Popen(command, env=env, stdout=file, stderr=file)
    try:
        wait_until(lambda: "--block" in log.read_text() or process.poll() is not None, 180)
        assert process.poll() is None, log.read_text()
        yield port
    finally:
        process.terminate()
        process.wait(120)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with head(sys.executable, tmp_path_factory.mktemp("head")) as port:
        yield port


@pytest.fixture
def gateway(port):
    with closing(Gateway(port)) as gateway:
        yield gateway


def command(gateway, *arguments, env=NO_AUTHENTICATION):
    return start(*arguments, "--address", gateway.url, env=env)


def submit(gateway, folder, **options):
    return command(gateway, "submit", saved(settings(folder), folder), "--shared-disk", **options)


def jobs_api(port, **request):
    url = f"http://127.0.0.1:{port}/api/jobs/"
    return (requests.post(url, json=request) if request else requests.get(url)).json()


@pytest.mark.parametrize("token", [{}, {"RAY_AUTH_TOKEN": "0" * 32}], ids=["none", "stray"])
def test_a_cluster_without_authentication(gateway, token):
    assert "RAY_AUTH_MODE=disabled" in finish(command(gateway, "status", "x", env=token), 2)[1]


def test_every_kind_of_request_fails_at_first(gateway, port, tmp_path, expected, reference):
    tries, before = Counter(), len(jobs_api(port))

    def fault(request):
        tries[request] += 1
        if request.startswith(("POST", "DELETE")):  # the head acts on these, unknown to the client
            return "504 after passing it on" if tries[request] % 2 else None
        return {1: "502", 3: "hang up"}.get(tries[request])

    gateway.fault = fault
    job, log = finish(submit(gateway, tmp_path))
    assert log.count("bpe, 300 tokens") == 1 and "Trying again" in log
    assert_same(tmp_path / "run", reference, expected)
    assert len(jobs_api(port)) == before + 1
    assert finish(command(gateway, "status", job.strip()))[0] == "succeeded\n"


def followed(gateway, port):
    job = jobs_api(port, entrypoint=COUNT_SLOWLY)["submission_id"]
    log = finish(command(gateway, "logs", job, "--follow"))[0]
    assert re.findall(r"^\d é$", log, re.M) == COUNTED
    return Counter(request.rpartition("/")[2] for request in gateway.requests)


def test_a_log_is_streamed(gateway, port):
    asked = followed(gateway, port)
    assert asked["tail"] == 1 and asked["logs"] <= 1


def test_a_dropped_stream_goes_on_where_it_was(gateway, port):
    gateway.idle_seconds = 0.5
    assert followed(gateway, port)["tail"] > 1


def test_without_websockets_a_log_is_fetched_less_and_less_often(gateway, port):
    gateway.passes_websockets = False
    began = time.monotonic()
    assert 2 ** (followed(gateway, port)["logs"] - 3) < time.monotonic() - began


def test_a_server_that_stays_away_leaves_the_job_running(gateway, port):
    job = jobs_api(port, entrypoint="sleep 5")["submission_id"]
    gateway.fault = lambda request: "502" if job in request else None
    impatient = imports("submit_client") + "submit_client.PATIENCE_SECONDS = 1"
    log = finish(patched(impatient, "logs", job, "--follow", "--address", gateway.url), 2)[1]
    assert "502" in log and f"evenlex logs {job} --follow" in log


def patched(patch, *arguments):
    program = f"{patch}\nfrom evenlex.cli import main; main()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    env = os.environ | NO_AUTHENTICATION
    return subprocess.Popen([sys.executable, "-c", program, *arguments], env=env, **pipes)


def test_packages_that_cannot_be_installed(gateway, tmp_path, expected):
    patch = imports("submit_bundle") + "submit_bundle.requirements = lambda _: ['absent>=1']"
    config = saved(settings(tmp_path), tmp_path)
    job, log = finish(
        patched(patch, "submit", config, "--shared-disk", "--address", gateway.url), 2
    )
    status = finish(command(gateway, "status", job.strip()))[0]
    for text in (log, status):
        assert "No matching distribution found for absent>=1" in text and "Traceback" not in text
    assert "lacks absent>=1" in log


@pytest.mark.skipif(not OLD_RAY_PYTHON, reason="needs OLD_RAY_PYTHON: see .ci/run")
def test_a_head_with_python_3_10(tmp_path, expected):
    with head(OLD_RAY_PYTHON, tmp_path) as port, closing(Gateway(port)) as gateway:
        assert "RAY_AUTH_MODE=disabled" in finish(submit(gateway, tmp_path, env={}), 2)[1]
        log = finish(submit(gateway, tmp_path), 2)[1]
        assert "has Python 3.10" in log and ">=3.14" in log
        assert not jobs_api(port)
