"""Packs a job's config and small local inputs as one zip file, and lists the packages it needs.

An input keeps its absolute path below `inputs/`, so that patterns match the same files.
"""

import atexit
import io
import json
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from importlib.metadata import metadata, requires
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from evenlex import storage
from evenlex.algorithms import algorithm_for
from evenlex.config import Config
from evenlex.config.load import load_config
from evenlex.config.tokenizer import is_template
from evenlex.digests import checksum, digest
from evenlex.errors import UserError
from evenlex.progress import amount
from evenlex.sources.patterns import find_files
from evenlex.storage.urls import service

MOST_BYTES = 100 * 10**6
CONFIG = "config.json"
OPTIONS = "tokenize.json"
INPUTS = "inputs"
_ON_A_SHARED_DISK = "or pass --shared-disk if every node sees the same path"


def local_inputs(
    settings: dict[str, Any], options: dict[str, Any] | None = None
) -> Iterator[tuple[dict[str, Any], str]]:
    """The section and key of each setting that names files on this machine."""
    trainer = settings["trainer"]
    texts = (
        settings["evaluate"] if isinstance(settings["evaluate"], list) else [settings["evaluate"]]
    )
    sources = filter(None, [*settings["corpus"], trainer.get("dev"), *texts])
    paths = [(trainer, "initial_vocab"), (trainer, "fixed_vocab")]
    paths_or_hub_names = [(trainer, "extend"), (settings["tokenizer"], "like")]
    if isinstance(trainer["special_tokens"], dict):
        paths_or_hub_names.append((trainer["special_tokens"], "like"))
    if not is_template(settings["tokenizer"]["chat_template"] or ""):
        paths.append((settings["tokenizer"], "chat_template"))
    if options:  # `tokenize` reads only the corpus and a model
        sources, paths, paths_or_hub_names = settings["corpus"], [], [(options, "model")]
    for source in sources:
        paths.append((source, "path"))
        paths_or_hub_names.append((source, "dataset"))
    for may_be_hub_name, places in enumerate([paths, paths_or_hub_names]):
        for section, key in places:
            name = section.get(key)
            is_local = isinstance(name, str) and storage.is_local(name)
            if is_local and (not may_be_hub_name or os.path.exists(storage.absolute(name))):
                yield section, key


def pack(config: Config, shared_disk: bool, options: dict[str, Any] | None = None) -> bytes:
    """For a job that trains or, given the `options` of `tokenize`, for one that tokenizes."""
    options = options and dict(options)
    settings = config.model_dump(mode="json")
    sources = [*config.corpus, algorithm_for(config.trainer).dev, *config.evaluation_texts]
    if any(source and not isinstance(source.dataset, str | None) for source in sources):
        raise UserError("A Dataset object cannot be shipped. Save it as parquet in object storage.")
    for section, key in (
        [(options, "to")] if options else [(settings, "output"), (settings, "counts")]
    ):
        if section[key] and storage.is_local(section[key]) and not shared_disk:
            raise UserError(
                f"{'--to' if options else key} is {section[key]}, which would be stranded on a "
                f"node's disk. Use a URL such as s3://bucket/run, {_ON_A_SHARED_DISK}."
            )
        section[key] = section[key] and storage.absolute(section[key])
    files: dict[str, int] = {}
    for section, key in local_inputs(settings, options):
        name, section[key] = section[key], storage.absolute(section[key])
        if not shared_disk:
            files |= _files_to_ship(name, key, section in settings["corpus"])
            section[key] = INPUTS + section[key]
            if (total := sum(files.values())) > MOST_BYTES:
                raise UserError(
                    f"With {name}, local inputs come to {amount(total)}, and a job can carry "
                    f"{amount(MOST_BYTES)}. Put them in object storage, {_ON_A_SHARED_DISK}."
                )
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(CONFIG, json.dumps(settings))
        archive.writestr(OPTIONS, json.dumps(options))
        for path in files:
            archive.writestr(INPUTS + path, storage.read_bytes(path))
    return bundle.getvalue()


def _files_to_ship(name: str, key: str, is_corpus: bool) -> dict[str, int]:
    if key == "dataset" and is_corpus:
        raise UserError(
            f"The data set folder {name} cannot be shipped to the workers. "
            f"Name its files with `path`, {_ON_A_SHARED_DISK}."
        )
    if key in ("like", "extend", "model") and os.path.isdir(storage.absolute(name)):
        found = storage.list_files(name, lambda _, is_folder: not is_folder)  # not a run's counts
        found = [file for file in found if file.size < MOST_BYTES]  # nor a model's weights
    elif key == "dataset":
        found = storage.list_files(name)
    else:
        found = [match.file for match in find_files(name)]
    return {file.url: file.size for file in found}


def unpack(bundle: str) -> tuple[Config, Any]:
    """The bundle's config and options, for the driver. Changes directory to the unpacked files.

    Workers do not see that folder, so corpus files go to the store, beside the tables. Their
    place depends on their content alone, and a job that is submitted again finds its tables.
    """
    folder = tempfile.mkdtemp(prefix="evenlex-job-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.unpack_archive(bundle, folder, "zip")
    os.chdir(folder)
    settings = json.loads(Path(CONFIG).read_bytes())
    counts = load_config(settings).counts_location
    for source in settings["corpus"]:
        if source["path"] and source["path"].startswith(f"{INPUTS}/"):
            source["path"] = _stored(source["path"], counts)
    return load_config(settings), json.loads(Path(OPTIONS).read_bytes())


def _stored(pattern: str, counts: str) -> str:
    names = [os.path.relpath(match.file.url) for match in find_files(pattern)]
    content = digest({name: checksum(storage.read_bytes(name)) for name in names})
    home = storage.join(counts, f"shipped-{content}")
    present = {file.url for file in storage.list_files(home)}
    for name in names:
        if (url := storage.join(home, name)) not in present:
            storage.write_bytes(url, storage.read_bytes(name), exclusive=True)
    return storage.join(home, pattern)


def requirements(config: Config, options: dict[str, Any] | None = None) -> list[str]:
    """The packages that evenlex needs, with the clients of the config's stores and without Ray."""
    protocols = re.findall(r'"(\w+://)', config.model_dump_json() + json.dumps(options))
    extras = {"", *filter(None, map(service, protocols))}
    return sorted(
        f"{package.name}{package.specifier}"
        for package in map(Requirement, requires("evenlex") or ())
        if package.name != "ray"
        and (not package.marker or any(package.marker.evaluate({"extra": e}) for e in extras))
    )


def supported_pythons() -> SpecifierSet:
    return SpecifierSet(metadata("evenlex")["Requires-Python"])
