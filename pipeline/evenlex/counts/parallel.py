"""The dev and test lines that go with a corpus."""

import pyarrow as pa

from evenlex.config import Config
from evenlex.config.parity import ParityBpeConfig
from evenlex.config.source import Source
from evenlex.sources.parallel import read_parallel

Lines = dict[str, pa.Array]  # by language
LONGEST_SENTENCE = 10**6  # under a budget: encoding takes up to 40 bytes for each byte of a line


def parallel_text(config: Config, languages: list[str] | None) -> tuple[Lines, Lines]:
    """Dev and test lines of the corpus's languages, or of all if only counting will tell those."""

    def read(source: Source | None, languages: list[str] | None) -> Lines:
        longest = LONGEST_SENTENCE if config.trainer.memory else None
        return read_parallel(source, languages, longest) if source else {}

    dev: Lines = {}
    if isinstance(config.trainer, ParityBpeConfig):
        dev = read(config.trainer.dev, languages)
        if languages:
            config.trainer.check_languages(languages, list(dev))
        elif not (dev or config.trainer.ratio or config.trainer.variant == "balanced"):
            config.trainer.check_languages(["the languages of language_column"], [])
    # A corpus with no language names is evaluated on every language there is.
    return dev, read(config.evaluate, languages) or read(config.evaluate, None)
