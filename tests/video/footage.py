"""Generated video of the scenes' shapes, four times as large as the scenes."""

import cv2
import numpy as np

from edgeship.formats.images import encode_jpeg
from tests.scenes import COLOURS

SIZE = (512, 640)
FRAMES = 24
LATECOMER_FROM = 9
GROUND = cv2.resize(np.random.default_rng(0).integers(90, 170, (6, 8, 3), np.uint8), SIZE[::-1])


def boxes_at(frame):
    """(id, class, x0, y0, x1, y1). The third appears late."""
    centres = [
        (1, "disc", 100 + 5 * frame, 110),
        (2, "square", 540 - 4 * frame, 380),
        (3, "square", 130, 400 - 2 * frame),
    ]
    return [(*ids, x - 42, y - 42, x + 42, y + 42) for *ids, x, y in centres[: 2 + (frame >= LATECOMER_FROM)]]


def picture(boxes):
    rgb = GROUND.copy()
    for _, name, x0, y0, x1, y1 in boxes:
        if name == "disc":
            cv2.circle(rgb, ((x0 + x1) // 2, (y0 + y1) // 2), (x1 - x0) // 2, COLOURS[name], cv2.FILLED)
        else:
            rgb[y0:y1, x0:x1] = COLOURS[name]
    return rgb


def write_footage(folder):
    """One MOT sequence for each split."""
    for split, first in (("test", 0), ("train", FRAMES), ("val", 2 * FRAMES)):
        rows = []
        for part in ("gt", "img1"):
            (folder / split / part).mkdir(parents=True)
        for frame in range(1, FRAMES + 1):
            boxes = boxes_at(first + frame)
            (folder / split / f"img1/{frame:03}.jpg").write_bytes(encode_jpeg(picture(boxes), 95))
            for id_, name, x0, y0, x1, y1 in boxes:
                rows.append(f"{frame},{id_},{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},1,{list(COLOURS).index(name) + 1},1")
        (folder / split / "gt/gt.txt").write_text("\n".join(rows))
        (folder / split / "gt/labels.txt").write_text("\n".join(COLOURS))
        (folder / split / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\n")
    return folder
