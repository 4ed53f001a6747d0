"""A killed driver and an outage of the store. `cluster/test_ray.py` has lost workers and jobs."""

import re
import signal
import time

import pytest

from cluster.corpora import finish, start, trap
from shards.reading import contents, undisturbed

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("moment", [".bin", ".idx", ".receipt", "manifest.json"])
def test_a_killed_driver(bucket, s3_server, tmp_path, moment):
    command, reference = undisturbed(bucket, tmp_path)
    trap(s3_server, "PUT", moment, lambda: process.kill(), then_refuse=True)
    process = start(*command)
    finish(process, status=-signal.SIGKILL)
    visible = {k: v for k, v in contents(f"{bucket}/shards").items() if "/tokens-" in k}
    assert visible.items() <= reference.items()
    assert "/manifest.json" not in contents(f"{bucket}/shards")
    log = finish(start(*command))[1]
    assert contents(f"{bucket}/shards") == reference
    assert moment != "manifest.json" or re.search(r"Resuming: (\d+) of \1 tasks", log)


@pytest.mark.parametrize("outlasts_the_job", [False, True])
def test_an_outage(bucket, s3_server, tmp_path, outlasts_the_job):
    command, reference = undisturbed(bucket, tmp_path)
    reached = trap(s3_server, "PUT", ".idx", lambda: None)
    process = start(*command, env={"EVENLEX_STORE_PATIENCE": "1"} if outlasts_the_job else {})
    assert reached.wait(120)
    with s3_server.down():
        if outlasts_the_job:
            assert "unreachable" in finish(process, status=2)[1]
        else:
            time.sleep(4)
            assert process.poll() is None
    finish(start(*command) if outlasts_the_job else process)
    assert contents(f"{bucket}/shards") == reference
