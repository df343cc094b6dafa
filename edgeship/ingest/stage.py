"""The ingest stage."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edgeship.errors import EdgeshipError
from edgeship.formats.dataset import SPLITS, DatasetInfo, Example, write_dataset
from edgeship.formats.folders import whole_folder
from edgeship.formats.images import IMAGE_SUFFIXES
from edgeship.ingest.checks import store_example
from edgeship.ingest.files import DataFiles
from edgeship.ingest.labels import Findings, LabelledImage
from edgeship.ingest.sample import GENERATED_NOTE
from edgeship.ingest.splits import assign_splits
from edgeship.ingest.voc import read_voc
from edgeship.settings import IngestSettings
from edgeship.terminal import say


def ingest(data: Path, settings: IngestSettings, out: Path) -> None:
    files, findings = DataFiles(data), Findings()
    images = read_voc(files, findings)
    classes = sorted({box.name for image in images for box in image.boxes if box.name and not box.ignored})
    if not classes:
        findings.raise_problems(data)
        raise EdgeshipError(f"{data} holds no Pascal VOC boxes. Expected one .xml file with <object>s per image.")
    _check_pairing(images, files, findings)
    assign_splits(images, settings, findings)
    with whole_folder(out, data) as folder:
        splits = _store(images, classes, folder / "images", findings)
        findings.raise_problems(data)
        repairs = {kind: sorted(names) for kind, names in sorted(findings.repairs.items())}
        info = write_dataset(folder, classes, splits, repairs, generated=(data / GENERATED_NOTE).is_file())
    _summarise(info)


def _check_pairing(images: Sequence[LabelledImage], files: DataFiles, findings: Findings) -> None:
    labelled: dict[Path, str] = {}
    for image in images:
        if (first := labelled.setdefault(image.image, image.label_file)) != image.label_file:
            findings.problems.append(f"{image.label_file}: labels the same image as {first}. Remove one of them.")
    for path in files.with_suffix(*IMAGE_SUFFIXES):
        if path not in labelled:
            findings.repaired("images with no label file were left out", files.name(path))


def _store(
    images: Sequence[LabelledImage], classes: Sequence[str], folder: Path, findings: Findings
) -> dict[str, list[Example]]:
    folder.mkdir()
    class_ids = {name: class_id for class_id, name in enumerate(classes)}
    with ThreadPoolExecutor(4) as pool:
        examples = list(
            pool.map(lambda at: store_example(images[at], folder / f"{at:06}", class_ids, findings), range(len(images)))
        )
    stored = list(zip(images, examples, strict=True))
    return {split: [example for image, example in stored if example and image.split == split] for split in SPLITS}


def _summarise(info: DatasetInfo) -> None:
    counts = ", ".join(f"{count} {split}" for split, count in info.images.items())
    say(f"Ingested {'generated ' if info.generated else ''}images: {counts}. Classes: {', '.join(info.classes)}.")
    for kind, files in info.repairs.items():
        names = list(dict.fromkeys(files))
        more = f" and {len(names) - 3} more, named in dataset.json" if len(names) > 3 else ""
        say(f"  {len(files)} {kind}: {', '.join(names[:3])}{more}")
