"""A Ray cluster, MinIO and a user's laptop, each on a host of its own."""

import json
import secrets
import shutil
import sys
from pathlib import Path

from cluster.corpora import wait_until
from hosts.provider import INSTANCES
from internals import cache
from servers.s3 import KEY, SECRET

BUCKET = "s3://bucket"
STARTUP_SECONDS = 180
# `ray start` finds its own address by asking for a route to a public one, even when it is given
# one. The setting in conftest.py that stops this also makes it refuse to join a cluster. So this
# one process is allowed to join, and is told the answer.
RAY = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: {address!r}
main()
"""
SLOW_MACHINE = {
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": str(STARTUP_SECONDS),
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": str(STARTUP_SECONDS),
    "RAY_raylet_start_wait_time_s": str(STARTUP_SECONDS),
}
AUTOSCALING = {
    "cluster_name": "test",
    "max_workers": 2,
    "idle_timeout_minutes": 60,
    "provider": {
        "type": "external",
        "module": "hosts.provider.Provider",
        "disable_node_updaters": True,  # hosts start Ray themselves, as pods do
    },
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{
        f"{kind}_commands": [] for kind in ("initialization", "setup", "head_setup", "worker_setup")
    },
    **{f"{kind}_start_ray_commands": [] for kind in ("head", "worker")},
    "head_node_type": "head",
    "available_node_types": {
        "head": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {"resources": {"CPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 2},
    },
}


class Deployment:
    def __init__(self, network):
        self.network, self.workers = network, []
        self._token = {"RAY_AUTH_TOKEN": secrets.token_hex(16)}
        self.store = network.add("store")
        self._credentials = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": f"http://{self.store.address}:9000",
        }
        self._start_store()
        self.laptop, self.head = self._add("laptop"), self._add("head")

    def _start_store(self):
        settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        settings |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        shutil.copy(shutil.which("minio"), self.store.disk)
        (self.store.disk / "data" / BUCKET.removeprefix("s3://")).mkdir(parents=True)
        command = ["./minio", "server", "data", "--address", f"{self.store.address}:9000"]
        _wait_for(self.store, "minio", self.store.serve("minio", *command, env=settings), "API:")

    def _add(self, name):
        host = self.network.add(name)
        host.environment = self._token | self._credentials | {"EVENLEX_CACHE": "/tmp/cache"}
        (host.disk / "ray_bootstrap_config.yaml").write_text("{}")  # as in conftest.py
        shutil.copytree(cache.cache_folder(""), host.disk / "cache")  # spares it compiling kernels
        return host

    def _start_ray(self, host, *options, env=()):
        # An evenlex that is installed on the machine must not stand in for the shipped one.
        (host.disk / "modules").mkdir()
        (host.disk / "modules/evenlex.py").write_text("raise ImportError('it was not shipped')")
        host.environment |= SLOW_MACHINE | {"PYTHONPATH": "/tmp/modules"}
        shutil.copytree(Path(__file__).parent, host.disk / "modules/hosts")
        options += (f"--node-ip-address={host.address}", "--object-store-memory=100000000")
        command = [sys.executable, "-uc", RAY.format(address=host.address), "start"]
        command += ["--block", *options]
        process = host.serve("ray", *command, env={"RAY_CLOUD_INSTANCE_ID": host.name, **dict(env)})
        _wait_for(host, "ray", process, "Ray runtime started")

    def start_head(self, autoscaling=False):
        """It has no CPUs, so all counting is done on other hosts."""
        options, env = ["--head", "--num-cpus=0", f"--dashboard-host={self.head.address}"], {}
        if autoscaling:
            tags = {"ray-node-type": "head", "ray-user-node-type": "head"}
            (self.head.disk / INSTANCES).mkdir()
            (self.head.disk / INSTANCES / "head").write_text(json.dumps(tags))
            (self.head.disk / "autoscaling.yaml").write_text(json.dumps(AUTOSCALING))
            options.append("--autoscaling-config=/tmp/autoscaling.yaml")
            env = {"RAY_enable_autoscaler_v2": "1", "RAY_NODE_TYPE_NAME": "head"}
        self._start_ray(self.head, *options, env=env)

    def add_worker(self, name):
        """It cannot reach the store until `open_store`, so it holds on to its first task."""
        worker = self._add(name)
        worker.run("ip", "route", "add", "unreachable", self.store.address)
        options = [f"--address={self.head.address}:6379", "--num-cpus=1"]
        self._start_ray(worker, *options, env={"RAY_NODE_TYPE_NAME": "worker"})
        self.workers.append(worker)

    def add_ordered_workers(self):
        """Those that the autoscaler has asked for."""
        present = {host.name for host in [self.head, *self.workers]}
        for file in (self.head.disk / INSTANCES).iterdir():
            if file.name not in present:
                self.add_worker(file.name)

    def busy_workers(self):
        return [worker for worker in self.workers if worker.runs("ray::_execute")]

    def open_store(self):
        for worker in self.workers:
            worker.run("ip", "route", "delete", "unreachable", self.store.address)

    def copy(self, method, source, target):
        """Between the laptop and the store: `method` is "put" or "get"."""
        call = f"fsspec.filesystem('s3').{method}({source!r}, {target!r}, recursive=True)"
        self.laptop.run(sys.executable, "-c", f"import fsspec; {call}")

    def submit(self, config):
        """From the laptop, which has no credentials for the store meanwhile."""
        (self.laptop.disk / "config.yaml").write_text(json.dumps(config))
        command = [sys.executable, "-m", "evenlex", "submit", "config.yaml"]
        address = f"http://{self.head.address}:8265"
        return self.laptop.start(*command, "--address", address, env={"AWS_SECRET_ACCESS_KEY": ""})


def _wait_for(host, name, process, words):
    log = host.disk / f"{name}.log"
    wait_until(lambda: words in log.read_text() or process.poll() is not None, STARTUP_SECONDS)
    assert process.poll() is None, log.read_text()
