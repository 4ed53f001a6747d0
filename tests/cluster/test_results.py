"""What a task returns reaches the driver as it was, and stays so, on every engine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cluster.echo import VALUES, Echo
from internals import LocalEngine

SHARED_CLUSTER = """
import os, subprocess, sys
import numpy as np, pyarrow as pa
from ray.cluster_utils import Cluster
from cluster.echo import VALUES, Echo
from internals import RayEngine

cluster = Cluster(True, head_node_args={"num_cpus": 1, "object_store_memory": 80_000_000})
os.environ["RAY_ADDRESS"] = cluster.address
numbers = np.arange(500_000)
engine = RayEngine(None, "memory://counts")
tasks = [Echo(numbers), Echo({"nested": [pa.table({"count": numbers})]}), *map(Echo, VALUES)]
found = {id(task): result for task, result in engine.run("Echoing", tasks)}
array, tables, *rest = (found[id(task)] for task in tasks)
engine.close()

neighbour = "import numpy, ray; ray.init(); x = [ray.put(numpy.ones(25_000)) for _ in range(300)]"
subprocess.run([sys.executable, "-c", neighbour], check=True)
assert np.array_equal(array, numbers), "the array was overwritten"
assert np.array_equal(tables["nested"][0]["count"], numbers), "the table was overwritten"
assert repr(rest) == repr(VALUES)
cluster.shutdown()
"""


@pytest.mark.slow
def test_results_from_ray_survive_another_job_on_the_cluster():
    path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(path),
        "RAY_TMPDIR": f"{os.environ['RAY_TMPDIR']}/two",
        "RAY_AUTH_MODE": "disabled",
    }
    command = [sys.executable, "-c", SHARED_CLUSTER]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr


def test_a_thread_may_return_anything():
    results = list(LocalEngine(2, None).run("Echoing", list(map(Echo, VALUES))))
    assert len(results) == len(VALUES) and all(task.value is result for task, result in results)
