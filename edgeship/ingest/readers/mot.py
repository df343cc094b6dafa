"""MOTChallenge: a sequence's gt.txt, beside its frames or its video."""

import re
from collections import defaultdict

from edgeship.errors import EdgeshipError
from edgeship.formats.mot import split_rows
from edgeship.ingest.files import LARGEST_DATASET_LABELS
from edgeship.ingest.labels import Box, LabelledImage, number, whole_number
from edgeship.ingest.names import folder_of, name_of, stem_of
from edgeship.ingest.readers.reading import Reading

CHALLENGE_CLASSES = (
    "pedestrian person_on_vehicle car bicycle motorbike non_motorized_vehicle static_person distractor occluder "
    "occluder_on_the_ground occluder_full reflection crowd"
)


def read_mot(reading: Reading) -> list[LabelledImage]:
    files, images = reading.files, []
    labels = [name for name in files.label_files(".txt") if name_of(name).lower() == "gt.txt"]
    frames = defaultdict(list)
    for image in reading.finder.images if labels else ():
        frames[folder_of(image)].append(image)
    class_lists = {folder_of(name): name for name in files.with_suffix(".txt") if name_of(name).lower() == "labels.txt"}
    for name in labels:
        with reading.findings.at(name):
            own = class_lists.get(folder_of(name))
            classes = [line for _, line in files.lines(own)] if own else CHALLENGE_CLASSES.split()
            images += _sequence(name, _read_rows(name, classes, reading), frames, reading)
    return images


def _read_rows(name: str, classes: list[str], reading: Reading) -> dict[int, list[Box]]:
    boxes = defaultdict(list)
    for line, cells in split_rows(reading.files.lines(name, LARGEST_DATASET_LABELS)):
        try:
            boxes[whole_number(cells[0], "the frame")].append(_read_box(cells, classes))
        except EdgeshipError as error:
            reading.findings.problem(name, error, line)
    return boxes


def _read_box(cells: list[str], classes: list[str]) -> Box:
    if len(cells) < 6:
        raise EdgeshipError(f"has {len(cells)} values, but a MOT row begins `frame, id, left, top, width, height`.")
    left, top, width, height, considered = (number(cell, "a value") for cell in [*cells, "1"][2:7])
    # Rows of ten values, from before 2016, end in a position in the world and have no class.
    class_id = whole_number(cells[7], "the class") if len(cells) in (8, 9) else -1
    if class_id != -1 and not 1 <= class_id <= len(classes):
        raise EdgeshipError(
            f"class {class_id}, but only 1-{len(classes)} have names. List them in labels.txt beside it."
        )
    track_id, x, y = whole_number(cells[1], "the id"), left - 1, top - 1  # Corners count from 1.
    name = classes[max(class_id, 1) - 1] if classes else "object"
    return Box(name, x, y, x + width, y + height, considered == 0, None if track_id < 0 else track_id)


def _sequence(
    name: str, boxes: dict[int, list[Box]], frames: dict[str, list[str]], reading: Reading
) -> list[LabelledImage]:
    """Every frame is labelled, so one with no row is background."""
    folder = folder_of(name)
    folder = folder_of(folder) if name_of(folder).lower() == "gt" else folder
    info = _sequence_info(folder, reading)
    places = (
        f"{folder}/{each}".strip("/") for each in (info.get("imdir", "img1"), "img1", "img", "images", "frames", "")
    )
    stills, videos = next((frames[place] for place in places if place in frames), []), reading.videos_in(folder)
    if not stills and len(videos) != 1:
        raise EdgeshipError("has neither its frames, in img1, nor exactly one video in its sequence's folder.")
    paths = _numbered(stills) if stills else reading.frames_of(videos[0])
    if missing := boxes.keys() - paths.keys():
        raise EdgeshipError(
            f"labels frame {min(missing)}, which is not among the {len(paths)} here. Frames count from 1."
        )
    fps = number(info.get("framerate") or 0, "frameRate in seqinfo.ini")
    sides = [number(info[side], side) for side in ("imheight", "imwidth") if info.get(side)]
    return [
        LabelledImage(
            path,
            name,
            boxes.get(frame, []),
            (sides[0], sides[1]) if len(sides) == 2 else None,
            video=folder or info.get("name") or "video",
            frame=frame,
            fps=fps if fps > 0 else None,
            source_name=None if stills else f"{videos[0]}#{frame}",
        )
        for frame, path in sorted(paths.items())
    ]


def _sequence_info(folder: str, reading: Reading) -> dict[str, str]:
    if (name := f"{folder}/seqinfo.ini".lstrip("/")) not in reading.files.with_suffix(".ini"):
        return {}
    pairs = (line.partition("=") for _, line in reading.files.lines(name))
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _numbered(images: list[str]) -> dict[int, str]:
    """By the number that ends each name. CVAT's names count from 0, and its rows from 1."""
    counters = [re.search("[0-9]*$", stem_of(image))[0] for image in images]  # type: ignore[index]
    if not all(counters) or len(set(map(int, counters))) < len(images):
        return dict(enumerate(images, 1))
    offset = min(map(int, counters)) == 0
    return {int(counter) + offset: image for counter, image in zip(counters, images, strict=True)}
