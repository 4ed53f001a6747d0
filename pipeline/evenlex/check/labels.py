"""Finds text that is not in the language it is labelled with.

There is no language model here. Labels are judged by the script that they name, and by comparing
corpora and dev sets with each other.
"""

from collections.abc import Mapping

import numpy as np
import regex
from numpy.typing import NDArray

from evenlex.check.profiles import Fingerprint, Profile

Profiles = Mapping[str, Profile]

LEAST_SCRIPT_SHARE = 0.1
MARGIN = 0.08  # by which another language must fit better, well above the noise of sampling
SAME_ALPHABETIC = 0.6  # the least likeness of two full samples of one language
SAME_OTHERWISE = 0.1
FULL_LETTERS = 5000
ALIKE = 0.8

# ISO 15924 codes that are not Unicode's name for one script.
_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hira Kana", "Kore": "Hang"}


def wrong_script(profiles: Profiles, what: str) -> dict[str, str]:
    """Finds languages named like `hin_Deva` whose text is hardly in that script."""
    return {
        language: f"The {what} of {language} is in {profile.script()} script, not {code[1]}. "
        "It looks mislabelled or swapped with another; check which files it comes from."
        for language, profile in profiles.items()
        if (code := regex.search(r"[_-]([A-Z][a-z]{3})(?:$|[_-])", language))
        and _lacks_script(profile, code[1])
    }


def _lacks_script(profile: Profile, code: str) -> bool:
    scripts = "".join(rf"\p{{Script={name}}}" for name in _SCRIPTS.get(code, code).split())
    try:
        inside = regex.findall(f"[{scripts}]", "".join(profile.letters))
    except regex.error:  # the code names no script
        return False
    return sum(profile.letters[c] for c in inside) < LEAST_SCRIPT_SHARE * profile.letters.total()


def mismatches(corpus: Profiles, dev: Profiles) -> dict[str, str]:
    """Finds languages whose corpus and dev set differ in language. `corpus` has all of `dev`."""
    corpora = {name: profile.fingerprint() for name, profile in corpus.items()}
    found = _alike(corpora, [name for name in corpus if name not in dev])
    if not dev:
        return found
    devs = {name: profile.fingerprint() for name, profile in dev.items()}
    likeness = _likeness(devs, corpora)
    corpus_names, dev_names = list(corpus), list(dev)
    columns = {name: column for column, name in enumerate(corpus)}
    for row, name in enumerate(dev):
        of_dev, of_corpus = likeness[row], likeness[:, columns[name]]
        own = of_corpus[row]
        bar = max(own + MARGIN, _least_likeness(corpora[name], devs[name]))
        signs = []
        if of_corpus.max() > bar:
            signs.append(f"its corpus reads like {dev_names[of_corpus.argmax()]}")
        if of_dev.max() > bar:
            signs.append(f"its dev set reads like {corpus_names[of_dev.argmax()]}")
        if signs or own < _least_likeness(corpora[name], devs[name]):
            scripts = corpus[name].script(), dev[name].script()
            if not signs and own < SAME_OTHERWISE and scripts[0] != scripts[1]:
                signs.append("its corpus is in {} script, and its dev set in {}".format(*scripts))
            found[name] = (
                f"The corpus and dev set of {name} seem to be different languages"
                f"{': ' if signs else ''}{', and '.join(signs)}. "
                "One looks mislabelled or swapped with another; check which files they come from."
            )
    return found


def _least_likeness(one: Fingerprint, other: Fingerprint) -> float:
    """The least likeness of two samples of one language, which falls with their size."""
    full = SAME_ALPHABETIC if one.alphabetic and other.alphabetic else SAME_OTHERWISE
    return float(full * min(1, one.length / FULL_LETTERS, other.length / FULL_LETTERS) ** 0.25)


def _alike(corpora: Mapping[str, Fingerprint], suspects: list[str]) -> dict[str, str]:
    """Finds the `suspects`, which have no dev set, whose corpus reads like another's."""
    if not suspects:
        return {}
    names, found = list(corpora), dict[str, str]()
    likeness = _likeness({name: corpora[name] for name in suspects}, corpora)
    for name, row in zip(suspects, likeness, strict=True):
        twins = (names[column] for column in np.flatnonzero(row > ALIKE))
        if twin := next((other for other in twins if other != name and other not in found), None):
            found[name] = (
                f"The corpora of {name} and {twin} read like one language. Unless they are close "
                "varieties, one is mislabelled; check which files they come from."
            )
    return found


def _likeness(
    rows: Mapping[str, Fingerprint], columns: Mapping[str, Fingerprint]
) -> NDArray[np.float32]:
    a, b = (np.stack([found.vector for found in side.values()]) for side in (rows, columns))
    # `optimize` calls BLAS, whose threads go on spinning for longer than a small product takes.
    products: NDArray[np.float32] = np.einsum("ik,jk->ij", a, b, optimize=len(rows) > 200)
    return products
