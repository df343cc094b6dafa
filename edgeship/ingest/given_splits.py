"""The splits that the data names itself: in its labels, in lists of images, or by its folders."""

from collections.abc import Sequence

from edgeship.errors import EdgeshipError
from edgeship.ingest.files import LARGEST_DATASET_LABELS
from edgeship.ingest.labels import LabelledImage
from edgeship.ingest.names import SPLIT_NAMES, folder_of, name_of, split_of_folder, stem_of
from edgeship.ingest.readers.reading import Reading


def mark_given_splits(images: Sequence[LabelledImage], reading: Reading) -> None:
    listed = _listed_splits(reading)
    for image in images:
        image.split = (
            image.split
            or listed.get(image.image)
            or split_of_folder(folder_of(image.shown_name))
            or split_of_folder(folder_of(image.label_file))
        )
    if (given := {image.split for image in images}) in ({"val"}, {"test"}):
        reading.findings.note("split held every image, so the splits were made anew", str(given.pop()))
        for image in images:
            image.split = None


def listed_images(reading: Reading, name: str) -> list[str]:
    images = []
    for _, line in reading.files.lines(name, LARGEST_DATASET_LABELS):
        try:
            images.append(reading.finder.named(line.strip('"'), name))
        except EdgeshipError:
            reading.findings.note("lines of split lists name no image here, or several", f"{line:.200} in {name}")
    return images


def _listed_splits(reading: Reading) -> dict[str, str]:
    """From ImageSets/Main/train.txt and its like."""
    lists = [
        name
        for name in reading.files.with_suffix(".txt")
        if stem_of(name).lower() in SPLIT_NAMES and not reading.finder.has(stem_of(name))
    ]
    main = [name for name in lists if name_of(folder_of(name)).lower() == "main"]
    listed: dict[str, str] = {}
    # An image listed twice goes to the later of train, val and test, so that it is never trained on.
    for name in sorted(main or lists, key=lambda name: list(SPLIT_NAMES).index(stem_of(name).lower())):
        with reading.findings.at(name):
            word = stem_of(name).lower()
            for image in listed_images(reading, name):
                if listed.get(image, word) not in (word, "trainval"):
                    reading.findings.note("images are listed in two splits, and are kept in the later only", image)
                listed[image] = word
    return {image: SPLIT_NAMES[word] for image, word in listed.items()}
