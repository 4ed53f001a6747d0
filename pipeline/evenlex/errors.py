"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches

from evenlex.invisible import spelled_out


class UserError(ValueError):
    """A mistake the user can mend. Its message names the cause and the fix. The CLI exits 2."""

    def __str__(self) -> str:
        """Invisible characters are named, as one in a path or a name may be the cause."""
        return spelled_out(super().__str__())


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message: `a, b, c and 12 more`."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests the nearest known name; or nothing."""
    known = list(known)
    nearest = [other for other in known if other.casefold() == name.casefold() and other != name]
    return "".join(
        f" Did you mean {near}?" for near in nearest[:1] or get_close_matches(name, known, n=1)
    )
