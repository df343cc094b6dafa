"""Decides which names are classes to learn, and which mark regions to ignore."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edgeship.errors import EdgeshipError
from edgeship.ingest.labels import Findings, LabelledImage
from edgeship.settings import IngestSettings

DONT_CARE = re.compile(r"don'?t[ _-]?care|ignored?[ _-]regions?", re.IGNORECASE)
MOST_CLASSES = 5000
LONGEST_CASED_NAME = 2


class Classes(NamedTuple):
    learned: list[str]
    ignored: list[str]
    """Their boxes are neither object nor background, for any class."""
    ids: dict[str, int]
    """From each name in the labels to its place in `learned + ignored`. Dropped names are absent."""


def choose_classes(images: Sequence[LabelledImage], settings: IngestSettings, findings: Findings) -> Classes:
    kinds = Counter((box.name, box.ignored) for image in images for box in image.boxes)
    usual = _usual_spellings(kinds, settings, findings)
    renamed = {name: settings.rename.get(name) or settings.rename.get(own, own) for name, own in usual.items()}
    if not findings.problems:  # A file that could not be read may hold the class.
        _check_names(settings, renamed)
    kept = {name: new for name, new in renamed.items() if not {name, new} & set(settings.drop)}
    learned = {
        kept[name]
        for name, ignored in kinds
        if name in kept and not ignored and not {name, kept[name]} & set(settings.ignore)
    }
    learned = {name for name in learned if not DONT_CARE.fullmatch(name)}
    # A name that is marked as ignored stays apart, even if it is renamed to a class.
    kept |= {name: name for name in kept if name in settings.ignore and kept[name] in learned}
    ignored = sorted(set(kept.values()) - learned)
    if len(learned) + len(ignored) > MOST_CLASSES:
        raise EdgeshipError(f"The labels have over {MOST_CLASSES:,} classes. Check that the class column is right.")
    places = {name: at for at, name in enumerate([*sorted(learned), *ignored])}
    return Classes(sorted(learned), ignored, {name: places[new] for name, new in kept.items()})


def _usual_spellings(kinds: Counter[tuple[str, bool]], settings: IngestSettings, findings: Findings) -> dict[str, str]:
    """`Car` and `car` are one class. `A` and `a` are two, and so are names that ingest.rename mentions."""
    commonest: dict[str, str] = {}
    usual = {}
    for name, _ in sorted(kinds, key=lambda kind: (-kinds[kind], kind)):
        key = unicodedata.normalize("NFKC", name).casefold()
        stays = len(key) <= LONGEST_CASED_NAME or name in settings.rename
        usual[name] = name if stays else commonest.setdefault(key, name)
        if usual[name] != name:
            findings.note("class names were joined to their commoner spelling", f"{name} (to {usual[name]})")
    return usual


def _check_names(settings: IngestSettings, renamed: dict[str, str]) -> None:
    for key in ("rename", "drop", "ignore"):
        known = set(renamed) if key == "rename" else {*renamed, *renamed.values()}
        if unknown := sorted(set(getattr(settings, key)) - known):
            raise EdgeshipError(
                f"ingest.{key} names {', '.join(unknown)}, but the labels have only {', '.join(sorted(known)):.600}."
            )
