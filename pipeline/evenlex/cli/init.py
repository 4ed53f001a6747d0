"""`evenlex init`."""

from pathlib import Path
from typing import Annotated

import typer

from evenlex.errors import UserError, listing

STARTER = Path(__file__).parent.parent / "starter"


def init(
    folder: Annotated[str, typer.Argument(metavar="[FOLDER]", help="Where to write them.")] = ".",
) -> None:
    """Write a commented evenlex.yaml, and the sample text that it trains on."""
    from evenlex import storage

    files = {
        storage.join(folder, path.relative_to(STARTER).as_posix()): path.read_bytes()
        for path in sorted(STARTER.rglob("*"))
        if path.is_file()
    }
    taken = [url for url in files if storage.exists(url) and storage.read_bytes(url) != files[url]]
    if taken:
        raise UserError(
            f"Nothing was written, so as not to replace {listing(taken, 3)}. "
            "Name another folder: evenlex init FOLDER"
        )
    for url, content in files.items():
        storage.write_bytes(url, content, exclusive=True)
    run = "Run" if folder == "." else f"In {folder}, run"
    print(f"Wrote evenlex.yaml and sample/. {run}: evenlex train evenlex.yaml")


COMMANDS = [init]
