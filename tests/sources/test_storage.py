import errno
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from s3fs import S3FileSystem

from evenlex import UserError
from internals import storage
from sources.corpora import DOCUMENTS, NAMES, load, plan, read, save


@pytest.fixture(params=["local", "file", "s3"])
def root(request):
    if request.param == "s3":
        return request.getfixturevalue("bucket")
    return "out" if request.param == "local" else f"file://{os.getcwd()}/out"


@pytest.fixture
def without_client_retries(monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")


def test_names_are_literal(root):
    names = ["a [1]/b*.txt", "a [1]/bb.txt", "a [1]x", "a 1/é.txt"]
    for name in names:
        storage.write_bytes(storage.join(root, name), name.encode())

    def left(folder=root):
        return sorted(storage.read_bytes(file.url).decode() for file in storage.list_files(folder))

    assert left() == sorted(names)
    assert left(f"{root}/a [1]/") == names[:2]
    assert storage.exists(f"{root}/a [1]x") and not storage.exists(f"{root}/a [1]")
    with storage.open_file(f"{root}/a [1]x") as file:
        file.seek(2)
        assert (file.read(3), file.read(), file.read()) == (b"[1]", b"x", b"")
    storage.remove(f"{root}/a [1]/b*.txt")
    assert left() == sorted(names[1:])
    storage.remove(f"{root}/a [1]")
    storage.remove(f"{root}/a [1]")
    assert left() == sorted(names[2:])
    assert left(f"{root}/a [1]") == []


def test_a_missing_file(root):
    with pytest.raises(FileNotFoundError, match="absent") as refusal:
        storage.read_bytes(f"{root}/absent")
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert isinstance(copy, UserError) and str(copy) == str(refusal.value)


def test_one_exclusive_write_wins(root):
    def claim(number):
        try:
            storage.write_bytes(f"{root}/lock", b"%d" % number, exclusive=True)
        except storage.Exists:
            return None
        return b"%d" % number

    with ThreadPoolExecutor(6) as pool:
        winners = list(filter(None, pool.map(claim, range(6))))
    assert winners == [storage.read_bytes(f"{root}/lock")]
    assert claim(int(winners[0]))


def test_a_full_disk_leaves_the_old_file(monkeypatch):
    storage.write_bytes("out/a", b"old")

    def fill_up(path, data):
        path.write_text("ne")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(UserError, match=r"out/a: No space left.*Free some space"):
        storage.write_bytes("out/a", b"new")
    assert (os.listdir("out"), storage.read_bytes("out/a")) == (["a"], b"old")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://key:se/cr@et@bucket/a", "s3://***@bucket/a"),
        ("at https://host/a?sig=secret&x=1 now", "at https://host/a?*** now"),
        ("hf://datasets/a/b@main/c?.txt", "hf://datasets/a/b@main/c?.txt"),
        ("abfs://box@account.dfs.core.windows.net", "abfs://box@account.dfs.core.windows.net"),
    ],
)
def test_redact(text, shown):
    assert storage.redact(text) == shown


def test_every_format_from_s3(bucket):
    for name in NAMES:
        assert load(save(f"{bucket}/{name}"), 4000) == {"und": DOCUMENTS}, name


@pytest.mark.parametrize("name", ["a.txt", "a.parquet"])
def test_no_shard_fetches_the_share_of_another(name, bucket, s3_server):
    url = save(f"{bucket}/{name}", [os.urandom(500).hex() + "\n" for _ in range(6000)], 200)
    shards, before = plan(url, 700_000), s3_server.bytes_sent
    assert len(shards) > 8 and len(read(shards)["und"]) == 6000
    assert s3_server.bytes_sent - before < 1.2 * storage.describe(url).size


def test_an_object_that_changes_after_the_plan(bucket):
    shards = plan(save(f"{bucket}/a.txt"))
    save(f"{bucket}/a.txt", DOCUMENTS[::-1])
    with pytest.raises(UserError, match="has changed"):
        read(shards)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["overloaded", "down"])
def test_a_passing_fault_is_waited_out(fault, without_client_retries, bucket, s3_server):
    shards = plan(save(f"{bucket}/in/a.parquet"))
    with ThreadPoolExecutor(4) as pool:
        with getattr(s3_server, fault)():
            jobs = [
                pool.submit(read, shards),
                pool.submit(storage.exists, f"{bucket}/in/a.parquet"),
                pool.submit(storage.list_files, f"{bucket}/in"),
                pool.submit(storage.write_bytes, f"{bucket}/b", b"b", True),
            ]
            threading.Event().wait(0.5)
            assert not any(job.done() for job in jobs)
        assert [job.result() for job in jobs] == [{"und": DOCUMENTS}, True, [shards[0].file], None]
    assert storage.read_bytes(f"{bucket}/b") == b"b"


def test_a_store_that_stays_down(without_client_retries, bucket, s3_server, monkeypatch):
    shards = plan(save(f"{bucket}/a.parquet"))
    monkeypatch.setenv("EVENLEX_STORE_PATIENCE", "0.1")
    with s3_server.down():
        for action in (lambda: read(shards), lambda: plan(f"{bucket}/*.parquet")):
            with pytest.raises(storage.Unreachable, match=f"{bucket}.*unreachable.*127.0.0.1"):
                action()


def test_wrong_or_absent_credentials(bucket, s3_server, monkeypatch):
    url = save(f"{bucket}/a.txt")
    if s3_server.is_minio:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
        S3FileSystem.clear_instance_cache()
        write = partial(storage.write_bytes, data=b"")
        for action in (plan, storage.exists, storage.list_files, write):
            with pytest.raises(UserError, match=r"credentials.*AWS_SECRET_ACCESS_KEY") as refusal:
                action(url)
            assert "hunter2" not in str(refusal.value)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    S3FileSystem.clear_instance_cache()
    with pytest.raises(UserError, match="credentials"):
        plan(url)


def test_a_missing_bucket(bucket):
    with pytest.raises(UserError, match="No file matches"):
        plan("s3://absent/*.txt")
    with pytest.raises(UserError, match="bucket does not exist"):
        storage.write_bytes("s3://absent/a", b"")


@pytest.mark.parametrize(
    ("store", "package", "extra"), [("gs", "gcsfs", "gcs"), ("abfs", "adlfs", "azure")]
)
def test_a_missing_extra(store, package, extra, monkeypatch):
    def cannot_import(url, **_):
        raise ImportError(package)

    monkeypatch.setattr("fsspec.url_to_fs", cannot_import)
    with pytest.raises(UserError, match=rf"pip install 'evenlex\[{extra}\]'"):
        plan(f"{store}://bucket/a.txt")


def test_an_unknown_protocol():
    with pytest.raises(UserError, match="Protocol not known: s4"):
        plan("s4://bucket/a.txt")


@pytest.mark.slow
def test_the_errors_of_gcsfs_and_adlfs(monkeypatch):
    gcs = pytest.importorskip("gcsfs.retry")
    azure = pytest.importorskip("azure.core.exceptions")
    monkeypatch.setenv("EVENLEX_STORE_PATIENCE", "0")

    def fail(error):
        raise error

    for action, message in [
        *((partial(gcs.validate_response, x, b"", "a"), "unreachable") for x in (429, 502, 503)),
        *((partial(gcs.validate_response, x, b"", "a"), "credentials") for x in (401, 403)),
        (partial(gcs.validate_response, 404, b"", "a"), "not found"),
        (partial(fail, azure.ServiceRequestError("refused")), "unreachable"),
        (partial(fail, azure.ClientAuthenticationError("no token")), "credentials"),
    ]:
        with pytest.raises(UserError, match=message):
            storage.attempt("gs://bucket/a", "read", action)


@pytest.mark.parametrize("secret", ["hunter2", "hun/ter2"])
def test_a_password_that_the_client_takes_for_a_bucket(bucket, secret):
    with pytest.raises(UserError) as refusal:
        storage.read_bytes(f"s3://me:{secret}@{bucket[5:]}/a")
    assert "hun" not in str(refusal.value) and "ter2" not in str(refusal.value)


def test_patience_that_is_no_number(monkeypatch):
    def fail():
        raise ConnectionError

    monkeypatch.setenv("EVENLEX_STORE_PATIENCE", "5m")
    with pytest.raises(UserError, match="number of seconds"):
        storage.attempt("memory://a", "read", fail)
