"""A program that calls evenlex, and prints each setting of its process that a call has changed."""

import faulthandler
import gc
import locale
import logging
import os
import random
import resource
import signal
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer, models


def settings():
    loggers = [logging.getLogger(name) for name in LOGGERS]
    wakeup = signal.set_wakeup_fd(-1)
    signal.set_wakeup_fd(wakeup)
    return {
        **{f"${name}": value for name, value in os.environ.items()},
        **{f"signal {number}": signal.getsignal(number) for number in signal.valid_signals()},
        **{
            f"logger {log.name}": (log.level, log.propagate, [*log.filters], [*log.handlers])
            for log in loggers
        },
        **{f"warnings filter {entry}": True for entry in warnings.filters},
        "formatters": [handler.formatter for log in loggers for handler in log.handlers],
        "Arrow": (pa.default_memory_pool().backend_name, pa.cpu_count(), pa.io_thread_count()),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), [*gc.callbacks]),
        "hooks": (sys.excepthook, threading.excepthook, warnings.showwarning, wakeup),
        "faulthandler": faulthandler.is_enabled(),
        "streams": (sys.stdin, sys.stdout, sys.stderr),
        "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval()),
        "sys.path": [*sys.path],
        "folder": os.getcwd(),
        "locale": locale.setlocale(locale.LC_ALL),
        "open files": resource.getrlimit(resource.RLIMIT_NOFILE),
        "random": hash((random.getstate(), np.random.get_state()[1].tobytes())),
        "floating point": np.geterr(),
    }


def config(output, **changes):
    return {
        "output": output,
        "corpus": "corpus/{language}/*.txt",
        "evaluate": "corpus/{language}/0.txt",
        "workers": 1,
        "trainer": {"vocab_size": 300, "memory": "1GB"},
    } | changes


def local_calls():
    import evenlex

    assert evenlex.train  # imports polars, which sets a variable
    from evenlex.evaluate.compare import compare
    from evenlex.export import export
    from evenlex.sweep import sweep
    from evenlex.trainers import BpeTrainer

    yield "import"
    evenlex.count(config("memory://counted"))
    yield "count"
    evenlex.train(config("run", corpus=["corpus/{language}/*.txt", "corpus/{language}/0.txt"]))
    yield "train"
    BpeTrainer(vocab_size=99).train(Tokenizer(models.BPE()), ["corpus/eng/0.txt"])
    yield "BpeTrainer"
    bpe = evenlex.BPE.train("corpus/eng/0.txt", "model", 99)
    bpe.decode(bpe.encode(Path("corpus/eng/0.txt").read_text().splitlines()))
    yield "BPE"
    sweep(config("sweep"), ["trainer.vocab_size=280,290"])
    yield "sweep"
    compare("run", "corpus/{language}/0.txt")
    yield "evaluate"
    export("run", "tiktoken", "exported")
    yield "export"


def ray_calls():
    import psutil
    import ray

    import evenlex

    assert evenlex.train  # or the next line would import polars, outside any call
    from internals import Corpus

    def interrupted(*_):
        [raylet] = [child for child in psutil.Process().children() if child.name() == "raylet"]
        assert raylet.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        raise KeyboardInterrupt

    load, Corpus.load = Corpus.load, interrupted
    try:
        evenlex.train(config("private", engine="ray"))
    except KeyboardInterrupt:
        Corpus.load = load
    assert not ray.is_initialized() and ray._private.ray_constants.ENABLE_RAY_CLUSTER
    yield "a private Ray, and Ctrl-C"


def calls_on_the_callers_ray():
    import ray

    import evenlex

    evenlex.count(config("shared", engine="ray"))
    assert ray.get(ray.remote(lambda: os.environ.get("POLARS_MAX_THREADS")).remote()) is None
    yield "the caller's Ray"


LOGGERS = ["", "asyncio", "fsspec", "numba", "py.warnings"]

if __name__ == "__main__":
    calls = globals()[sys.argv[1]]
    if calls is not local_calls:
        import aiohttp.web  # noqa: F401  # Ray imports it, and it adds a filter for its own warning
        import ray

        LOGGERS.append("ray")
        if calls is calls_on_the_callers_ray:
            ray.init(num_cpus=1, include_dashboard=False)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    before = settings()
    for call in calls():
        after = settings()
        print(call, sorted(key for key in before | after if before.get(key) != after.get(key)))
        before = after
