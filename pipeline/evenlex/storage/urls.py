"""Parses, joins and redacts paths and URLs, and describes a listed file. It does no I/O."""

import os
import re
from typing import NamedTuple

_PROTOCOL = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://")
_USER = re.compile(r"(?<=://)[^/\s:@]*:\S*@")
_SECRETS = re.compile(rf"{_USER.pattern}|(?<=\?)[\w%.-]+=\S*")
# By protocol. All but `hf` are also the names of the extras that install their clients.
_SERVICES = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "hf": "hf"}
_SERVICES |= dict.fromkeys(("az", "abfs", "abfss"), "azure")


def protocol(url: str) -> str:
    match = _PROTOCOL.match(url)
    return match[1] if match else "file"


def service(url: str) -> str | None:
    return _SERVICES.get(protocol(url))


def is_local(url: str) -> bool:
    return protocol(url) in ("file", "local")


def absolute(url: str) -> str:
    """A URL as it is; a local path, or a `file://` URL, as an absolute path."""
    if not is_local(url):
        return url
    path = url.partition("://")[2] if _PROTOCOL.match(url) else url
    return os.path.abspath(os.path.expanduser(path))


def join(url: str, *names: str) -> str:
    return "/".join((url.rstrip("/"), *names))


def redact(text: str) -> str:
    """A URL, or a message that quotes URLs, without their passwords and query strings."""
    if "://" not in text:
        return text
    return _SECRETS.sub(lambda secret: "***@" if secret[0].endswith("@") else "***", text)


def without_password(text: str, url: str) -> str:
    """A client's message without the user and password of `url`, even where quoted in parts."""
    user = _USER.search(url)
    for part in filter(None, re.split("[:/@]", user[0]) if user else ()):
        text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "***", text)
    return redact(text)


class File(NamedTuple):
    url: str
    size: int
    version: str
    """Changes when the content does: an ETag, a blob id, or modification and change times."""
