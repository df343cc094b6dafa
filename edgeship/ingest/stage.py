"""The ingest stage."""

import gc
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.formats.dataset import SPLITS, DatasetInfo, Example, MadeSplits, write_dataset
from edgeship.formats.folders import whole_folder
from edgeship.ingest.archive import unpack
from edgeship.ingest.checks import Checked, check_images
from edgeship.ingest.classes import choose_classes
from edgeship.ingest.files import DataFiles, is_archive
from edgeship.ingest.footage import mark_frames
from edgeship.ingest.given_splits import mark_given_splits
from edgeship.ingest.labels import Findings, LabelledImage
from edgeship.ingest.names import name_of, readable
from edgeship.ingest.object_store import download, is_uri
from edgeship.ingest.readers.detect import FORMATS, read_labels
from edgeship.ingest.readers.reading import Reading
from edgeship.ingest.report import summarise, write_report
from edgeship.ingest.sample import GENERATED_NOTE
from edgeship.ingest.splits import leave_out_copies, make_splits
from edgeship.settings import IngestSettings


def ingest(data: Path | str, settings: IngestSettings, out: Path) -> None:
    findings, earlier = Findings(), _earlier_splits(out)
    with whole_folder(out, Path(data)) as folder, _scratch(folder) as scratch, _no_garbage_collection():
        local = download(str(data), scratch / "downloaded") if is_uri(data) else Path(data)
        files = DataFiles(unpack(local, scratch) if is_archive(local) else local)
        labelled = _read(Reading(files, findings, scratch), data)
        classes = choose_classes(labelled, settings, findings)
        (store := folder / "images").mkdir()
        images = check_images(labelled, classes, settings, files, store, findings)
        findings.raise_problems(data)
        if not any((image.rows[:, 5] == 0).any() for image in images):
            raise EdgeshipError(f"The labels in {data} hold no box to learn from: all are empty, ignored or dropped.")
        mark_frames(images, settings, findings)
        made = make_splits(images, settings, earlier, findings)
        leave_out_copies(images, made, store, findings)
        splits = _examples(images, store)
        info = write_dataset(
            folder,
            splits,
            classes=classes.learned,
            ignored_classes=classes.ignored,
            made_splits=made,
            notes=findings.sorted_notes(),
            generated=GENERATED_NOTE in files.names,
        )
        missing = write_report(folder, info, splits)
    summarise(info, missing, out)


def _earlier_splits(out: Path) -> MadeSplits | None:
    with suppress(EdgeshipError):
        return DatasetInfo.read(out).made_splits
    return None


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Beside the output: the system's temporary folder is often too small for a dataset."""
    (scratch := folder / "scratch").mkdir()
    yield scratch
    shutil.rmtree(scratch)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Boxes form no cycles, and searching a million of them again and again would take a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _read(reading: Reading, data: Path | str) -> list[LabelledImage]:
    images, findings = read_labels(reading), reading.findings
    if not images:
        findings.raise_problems(data)
        seen = "".join(f"\n  {kind}: {', '.join(list(own)[:3])}" for kind, own in findings.notes.items() if own)
        raise EdgeshipError(f"{data} holds no labels that can be used. edgeship reads {FORMATS}.{seen}")
    mark_given_splits(images, reading)
    labelled = {image.image for image in images}
    for name in reading.finder.images:
        if name not in labelled:
            findings.note("images with no labels were left out", name)
    return images


def _examples(images: Sequence[Checked], store: Path) -> dict[str, list[Example]]:
    """Also removes the files of the images that were left out."""
    splits: dict[str, list[Example]] = {split: [] for split in SPLITS}
    for image in images:
        labelled, rows = image.labelled, image.rows
        if labelled.split:
            example = Example(
                path=store / image.stored.file,
                source_name=readable(name_of(labelled.shown_name)),
                size=image.stored.size,
                xyxy=rows[:, :4],
                class_ids=rows[:, 4].astype(int),
                ignored=rows[:, 5] > 0,
                video=labelled.video and readable(labelled.video),
                frame=labelled.frame,
                fps=labelled.fps,
                track_ids=rows[:, 6].astype(int) if labelled.video else None,
            )
            splits[labelled.split].append(example)
    kept = {image.stored.file for image in images if image.labelled.split}
    for file in {image.stored.file for image in images} - kept:
        (store / file).unlink()
    return splits
