"""Settings for every test, made before Numba, Ray or a cloud client is imported."""

import os
import sys
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings

# Ray asks cloud metadata services where it runs unless the home folder holds this file.
# The folder's name is short because Ray puts sockets in it.
_home = tempfile.TemporaryDirectory(prefix="ev", dir="/tmp", ignore_cleanup_errors=True)
Path(_home.name, "ray_bootstrap_config.yaml").write_text("{}")
os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
    del os.environ[name]
os.environ.update(
    NUMBA_BOUNDSCHECK="1",
    HOME=_home.name,
    PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",  # jobs run `python`
    RAY_TMPDIR=_home.name,
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_METADATA_ENDPOINT="http://127.0.0.1:9",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_DEFAULT_REGION="us-east-1",
    HF_ENDPOINT="http://127.0.0.1:9",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_UPDATE_CHECK="1",
    HF_HUB_DISABLE_XET="1",
    HF_HUB_ETAG_TIMEOUT="300",  # the HTTP client cannot connect under a timeout of over 24 days
    TOKENIZERS_PARALLELISM="false",
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")
