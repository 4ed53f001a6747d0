import pytest

from servers.hub import hub  # noqa: F401
from servers.s3 import bucket, s3_server  # noqa: F401


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
