"""A folder of images as one series of frames: which files belong, and in what order."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Sequence
from decimal import Decimal
from fnmatch import fnmatch
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from endorsi.data.clocks import Clock
from endorsi.data.media import IMAGE_SUFFIXES, MAX_IMAGE_BYTES, check_file, decode_image
from endorsi.data.notices import Notices, some
from endorsi.data.pairing import Footage
from endorsi.data.raw_episodes import Picture
from endorsi.data.tables import Table
from endorsi.errors import Refusal

NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
STRAY_SHARE = 0.1  # of the series; more files than this under one other name are a second series
UNIX_TIME = 10**9


def in_order(folder: Path) -> list[Path]:
    """Its visible entries as people count them: 9 before 10, and 1.05 before 1.1."""

    def key(path: Path) -> tuple[list[str | Decimal], str]:
        parts = NUMBER.split(path.name.casefold())
        return [Decimal(part) if position % 2 else part for position, part in enumerate(parts)], path.name

    return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "~$"))), key=key)


def images_in(folder: Path) -> list[Path]:
    return [file for file in in_order(folder) if file.suffix.lower() in IMAGE_SUFFIXES]


def read_images(folder: Path, tables: Sequence[Table], pattern: str | None) -> Footage:
    """A folder's frames. One is decoded at once, so that no other episode is converted in vain."""
    files = [file for file in images_in(folder) if fnmatch(file.name.casefold(), (pattern or "*").casefold())]
    if not files:
        raise Refusal(f"no image in {folder} matches --camera {pattern}. Give a pattern such as 'scope_*'.")
    notices: Notices = {}
    rows = _rows_naming(files, tables)
    series = list(rows) or _main_series(folder, files)
    if strays := set(files).difference(series):
        notices["images that are not frames were left out"] = some(sorted(file.name for file in strays))
    counts, clock = None, None
    if not rows:
        series, numbers = _ordered(folder, series)
        counts = _counts(numbers)
        if numbers and counts is None:
            clock = Clock(f"the image names in {folder}", np.array(numbers, np.float64), None)
    for file in series:
        check_file(file, MAX_IMAGE_BYTES)

    def pictures(wanted: Sequence[int]) -> Generator[Picture, None, None]:
        for number in wanted:
            yield decode_image(series[number].read_bytes(), series[number])

    next(pictures([0]))
    own_rows = np.array(list(rows.values())) if rows else None
    return Footage(
        str(folder), len(series), pictures, stamps=clock, counts=counts, rows=own_rows, notices=notices
    )


def _rows_naming(files: Sequence[Path], tables: Sequence[Table]) -> dict[Path, int]:
    """Each image's first row, if a column of the log holds the images' names."""
    by_name = {file.name.casefold(): file for file in files}
    found = []
    for table in tables:
        for column in range(len(table.names)):
            texts = table.texts(column)
            if texts and all(text.casefold().endswith(IMAGE_SUFFIXES) for text in texts):
                rows: dict[Path, int] = {}
                for row, text in enumerate(texts):
                    if file := by_name.get(PureWindowsPath(text).name.casefold()):
                        rows.setdefault(file, row)
                found += [rows] if rows and rows not in found else []
    return found[0] if len(found) == 1 else {}


def _main_series(folder: Path, files: Sequence[Path]) -> list[Path]:
    if not any(NUMBER.search(file.stem) for file in files):
        return list(files)
    series = []
    for prefix, alike in _grouped(files, lambda file: NUMBER.split(file.stem.casefold())[0]).items():
        endings = Counter(NUMBER.sub("*", file.stem.casefold()) for file in alike)
        has_strays = 0 < len(alike) - max(endings.values()) <= max(1, STRAY_SHARE * len(alike))
        is_counted = len({tuple(NUMBER.findall(file.stem)[:1]) for file in alike}) == len(alike)
        # Labels that follow a number which no two files share do not part them.
        series += [(f"{prefix}[0-9]*", alike)] if is_counted and not has_strays else _by_pattern(alike)
    series.sort(key=lambda pair: -len(pair[1]))
    (_, main), *others = series
    if others and (len(main) == 1 or len(others[0][1]) > max(1, STRAY_SHARE * len(main))):
        found = some([f"'{pattern}' ({own[0].name} to {own[-1].name})" for pattern, own in series])
        raise Refusal(
            f"{folder} holds several series of images: {found}. Give the scope's pattern to --camera."
        )
    return main


def _by_pattern(files: Sequence[Path]) -> list[tuple[str, list[Path]]]:
    """Series whose names differ in a word, in the file's kind, or in a digit as in cam0_17 and cam1_17."""
    series = []
    for pattern, alike in _grouped(files, lambda file: NUMBER.sub("*", file.name.casefold())).items():
        fields = [NUMBER.findall(file.stem) for file in alike]
        for place in range(len(fields[0])):
            labels = [own[place] for own in fields]
            rests = {(*own[:place], *own[place + 1 :]) for own in fields}
            if max(map(len, labels)) == 1 and len(set(labels)) <= len(rests) <= 0.75 * len(alike):
                parts = pattern.split("*")
                before, after = "*".join(parts[: place + 1]), "*".join(parts[place + 1 :])
                apart = _grouped(alike, dict(zip(alike, labels, strict=True)).__getitem__)
                series += [(before + label + after, own) for label, own in apart.items()]
                break
        else:
            series.append((pattern, alike))
    return [(pattern.replace("*", "*[0-9]"), own) for pattern, own in series]


def _grouped(files: Sequence[Path], key: Callable[[Path], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return groups


def _ordered(folder: Path, files: list[Path]) -> tuple[list[Path], list[Decimal]]:
    """The files in order, and the number that differs between their names, if there is one such."""
    fields = [NUMBER.findall(file.stem) for file in files]
    varying = [texts for texts in zip(*fields, strict=False) if len(set(texts)) > 1]
    if not varying or (len(varying) > 1 and len(set(varying[0])) < len(files)):
        return files, []
    # 12.5 is twelve and a half; or, as bag extractors write times, 12 seconds and 5 nanoseconds.
    parts = [text.partition(".") for text in varying[0]]
    digits = max(len(fraction) for *_, fraction in parts)
    readings = [
        [Decimal(text) for text in varying[0]],
        [Decimal(f"{whole}.{fraction.zfill(digits)}") for whole, _, fraction in parts],
    ]
    steadier, other = sorted(readings, key=_unsteadiness)
    order, other_order = (sorted(range(len(files)), key=own.__getitem__) for own in (steadier, other))
    if len(set(steadier)) < len(files) or (
        order != other_order and _unsteadiness(steadier) > 0.5 * _unsteadiness(other)
    ):
        raise Refusal(
            f"the order of the images in {folder} is ambiguous: their numbers repeat, or can be read in two "
            "ways. Pad the numbers with zeros, or name each row's image in a column of the log."
        )
    return [files[index] for index in order], sorted(steadier)


def _unsteadiness(numbers: Sequence[Decimal]) -> float:
    steps = np.diff(sorted(float(number - numbers[0]) for number in numbers))
    if not steps.all():
        return np.inf
    return float(np.abs(np.log(steps / np.median(steps))).mean())


def _counts(numbers: Sequence[Decimal]) -> NDArray[np.intp] | None:
    """The frames' numbers in steps of one, unless the names hold times."""
    if not numbers or numbers[-1] >= UNIX_TIME or any(number % 1 for number in numbers):
        return None
    whole = np.array(numbers, np.intp)
    steps = np.diff(whole)
    step = steps.min()
    return whole // step if not (steps % step).any() and np.median(steps) == step else None
