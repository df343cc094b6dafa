"""Makes the splits that the data does not name, so that nothing leaks between them and no old image moves."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgeship.formats.dataset import SPLITS, Blocks, MadeSplits
from edgeship.ingest.checks import Checked
from edgeship.ingest.footage import ROBOFLOW_SUFFIX
from edgeship.ingest.labels import Findings, LabelledImage
from edgeship.ingest.names import readable, stem_of
from edgeship.ingest.pixels import pixel_digest
from edgeship.settings import IngestSettings

FEWEST_WHOLE_VIDEOS = 3
CYCLE_FRAMES = 500
"""A long video runs through train, val and test in cycles, so that each split sees all of its stretches."""
GAP_SHARE = 0.04
SHORTEST_CYCLE = round(1 / GAP_SHARE)


def make_splits(
    images: Sequence[Checked], settings: IngestSettings, earlier: MadeSplits | None, findings: Findings
) -> MadeSplits:
    """Sets each image's split, to None for one that is left out."""
    given = {image.labelled.split for image in images}
    shares = {"test": settings.test_share, "val": settings.val_share}
    shares = {split: share for split, share in shares.items() if split not in given}
    free = [image for image in images if image.labelled.split in (None, "train")]
    videos = defaultdict(list)
    for image in free:
        if image.labelled.split is None and "train" in given:
            findings.note("images that no split lists were treated as training images", image.labelled.shown_name)
        if image.labelled.video is None:
            image.labelled.split = _draw(_identity(image), shares)
        else:
            videos[readable(image.labelled.video)].append(image)
    stills = Counter(str(image.labelled.split) for image in free if image.labelled.video is None)
    plans = _plan_videos(videos, stills, shares, earlier.videos if earlier and earlier.shares == shares else {})
    for video, frames in videos.items():
        if isinstance(plan := plans[video], Blocks):
            findings.note(
                "videos were cut into blocks of time, since there are too few to give each split its own", video
            )
        for image in frames:
            frame = image.labelled.frame or 0
            image.labelled.split = _split_in_blocks(frame, plan, shares) if isinstance(plan, Blocks) else plan
            if image.labelled.split is None:
                findings.note("frames in the gaps between those blocks were left out", image.labelled.shown_name)
    return MadeSplits(shares=shares, videos=plans)


def leave_out_copies(images: Sequence[Checked], made: MadeSplits, folder: Path, findings: Findings) -> None:
    """Of identical images in several splits, those of a given split stay, and else those of the last split."""

    def is_given(image: LabelledImage) -> bool:
        return image.split != "train" and image.split not in made.shares

    alike = defaultdict(list)
    for image in images:
        if image.labelled.split:
            alike[image.stored.thumbnail, image.stored.size].append(image)
    for group in (group for group in alike.values() if len({image.labelled.split for image in group}) > 1):
        digests = {file: pixel_digest(folder / file) for file in {image.stored.file for image in group}}
        group.sort(key=lambda image: (is_given(image.labelled), SPLITS.index(str(image.labelled.split))))
        last = {digests[image.stored.file]: image.labelled for image in group}
        for image in group:
            copy, kept = image.labelled, last[digests[image.stored.file]]
            if copy.split != kept.split and not is_given(copy):
                findings.note(
                    f"images are copies of a {kept.split} image, and were left out",
                    f"{copy.shown_name} (as {kept.shown_name})",
                )
                copy.split = None


def _identity(image: Checked) -> bytes:
    """What it shows, so that copies fall together. Roboflow's augmented copies share only a name."""
    original, is_augmented = ROBOFLOW_SUFFIX.subn("", stem_of(image.labelled.shown_name))
    return original.encode(errors="replace") if is_augmented else image.stored.thumbnail


def _draw(identity: bytes, shares: Mapping[str, float]) -> str:
    position = int.from_bytes(hashlib.sha256(identity).digest()[:4]) / 2**32
    for split, share in shares.items():
        position -= share
        if position < 0:
            return split
    return "train"


def _plan_videos(
    videos: Mapping[str, list[Checked]],
    stills: Counter[str],
    shares: Mapping[str, float],
    earlier: Mapping[str, str | Blocks],
) -> dict[str, str | Blocks]:
    """These choices depend on which other videos there are, so those of the earlier dataset stand."""
    plans = {video: earlier[video] for video in videos if video in earlier}
    new = [video for video in videos if video not in plans]
    total = stills.total() + sum(map(len, videos.values()))
    if shares and len(videos) < FEWEST_WHOLE_VIDEOS and 2 * stills.total() < total:
        return plans | {video: _blocks(videos[video]) for video in new}
    plans |= {video: _draw(video.encode(), shares) for video in new}
    # The draw of a few videos may leave a split all but empty.
    wanted = {split: share * total for split, share in {"train": 1 - sum(shares.values()), **shares}.items()}
    for split in () if any(isinstance(plan, Blocks) for plan in plans.values()) else wanted:
        sizes = stills.copy()
        for video, plan in plans.items():
            sizes[str(plan)] += len(videos[video])
        spare = [
            video
            for video in new
            if plans[video] != split and sizes[str(plans[video])] > len(videos[video]) + stills[str(plans[video])]
        ]
        spare = spare or [video for video in new if plans[video] != split == "train"]
        if sizes[split] < wanted[split] / 3 and spare:
            plans[min(spare, key=lambda video: abs(len(videos[video]) - wanted[split]))] = split
    return plans


def _blocks(frames: list[Checked]) -> str | Blocks:
    numbers = [image.labelled.frame or 0 for image in frames]
    if len(numbers) < SHORTEST_CYCLE:
        return "train"
    span = max(numbers) - min(numbers) + 1
    # Where only every hundredth frame is labelled, a cycle must be longer to hold any in each block.
    return Blocks(first=min(numbers), cycle=min(span, max(CYCLE_FRAMES, SHORTEST_CYCLE * 4 * span // len(numbers))))


def _split_in_blocks(frame: int, blocks: Blocks, shares: Mapping[str, float]) -> str | None:
    position = (frame - blocks.first) % blocks.cycle / blocks.cycle
    usable = 1 - GAP_SHARE * (len(shares) + 1)
    for split, share in {"train": 1 - sum(shares.values()), **dict(reversed(list(shares.items())))}.items():
        if position < share * usable:
            return split if position >= 0 else None
        position -= share * usable + GAP_SHARE
    return None
