"""Write corpora of awkward shapes, for `train.py`.

    corpora.py CORPUS OUTPUT

`unspaced` is CORPUS without its spaces, in lines of 100,000 characters. `files` is CORPUS cut into
20,000 files of 2,000 languages. `code` is the Python source in this environment, up to 200 MB.
"""

import sys
import sysconfig
from pathlib import Path

from measure import text_files

LINE, LANGUAGES, FILES, CODE_BYTES = 100_000, 2_000, 20_000, 200_000_000


def unspaced(files, folder):
    for file in files:
        text = "".join(file.read_text("utf-8").split())
        lines = (text[start : start + LINE] + "\n" for start in range(0, len(text), LINE))
        (folder / file.name).write_text("".join(lines), "utf-8")


def many_files(files, folder):
    lines = [line for file in files for line in file.read_bytes().splitlines(keepends=True)]
    for i in range(FILES):
        language = folder / f"l{i * LANGUAGES // FILES:04}"
        language.mkdir(exist_ok=True)
        own = lines[i * len(lines) // FILES : (i + 1) * len(lines) // FILES]
        (language / f"{i}.txt").write_bytes(b"".join(own))


def code(_, folder):
    with open(folder / "python.txt", "w", encoding="utf-8") as out:
        for file in sorted(Path(sysconfig.get_path("purelib")).rglob("*.py")):
            if out.tell() < CODE_BYTES:
                out.write(file.read_text("utf-8", errors="ignore"))


if __name__ == "__main__":
    corpus, output = map(Path, sys.argv[1:])
    source = text_files(corpus, output / "text")
    for name, write in {"unspaced": unspaced, "files": many_files, "code": code}.items():
        (output / name).mkdir(parents=True, exist_ok=True)
        write(source, output / name)
