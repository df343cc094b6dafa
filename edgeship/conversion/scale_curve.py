"""What an engine loses when its picture was shrunk and sent as a JPEG."""

from collections.abc import Sequence

import numpy as np

from edgeship.formats.dataset import Example, spread
from edgeship.formats.images import decode_rgb, encode_jpeg, read_rgb
from edgeship.formats.model import Curve
from edgeship.metrics.matching import F1Counts
from edgeship.runtime.detections import box_sides
from edgeship.runtime.detector import Detector
from edgeship.runtime.framing import enlarge, resize

SCALES = (0.125, 0.25, 0.5, 1.0)
JPEG_QUALITY = 50
MOST_IMAGES, MOST_MACS = 32, 2e10


def f1_by_side(detector: Detector, validation: Sequence[Example]) -> Curve:
    counts, sides = dict.fromkeys(SCALES, F1Counts()), []
    affordable = max(4, int(MOST_MACS / max(1, detector.macs(validation[0].size))))
    for example in spread([each for each in validation if not each.ignored.all()], min(MOST_IMAGES, affordable)):
        layout = detector.framing(example.size)
        scaled = layout.scaled(read_rgb(example.path))
        sides.append(box_sides(example.xyxy[~example.ignored] * layout.scale_xyxy))
        for scale in SCALES:
            height, width = (max(1, round(scale * side)) for side in layout.scaled_size)
            received = decode_rgb(encode_jpeg(resize(scaled, (height, width)), JPEG_QUALITY))
            assert received is not None
            restored = enlarge(received, layout.scaled_size)
            found = detector.in_scaled(restored, layout)
            counts[scale] += F1Counts.of(found, example)
    side = float(np.median(np.concatenate(sides)))
    return tuple((round(scale * side, 2), round(own.f1, 4)) for scale, own in counts.items())
