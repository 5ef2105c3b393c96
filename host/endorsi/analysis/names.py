"""Names that people type, such as a specimen's. Those that differ only in case or spacing are one name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence


def tidy(name: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", name).split())
    # Pandas saves the specimen 1 as 1.0.
    return re.sub(r"^(\d+)\.0$", r"\1", "".join(filter(str.isprintable, spaced)))


def one_spelling(typed: Sequence[str]) -> list[str]:
    """Each name as it is most often spelled."""
    tidied = {text: tidy(text) for text in set(typed)}
    names = [tidied[text] for text in typed]
    spelling = {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}
    return [spelling[name.casefold()] for name in names]
