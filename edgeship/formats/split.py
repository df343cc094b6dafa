"""split.json: where a model is cut, and how the features at the cut are sent."""

from pydantic import Field

from edgeship.formats.record import Record

EDGE, CONCEALER, CLOUD = "edge", "concealer", "cloud"
"""The graphs of a split folder. An engine's own split folder has only the first."""
PROJECTION = "projection.npz"
IN_ENGINE = "split"


class SplitSpec(Record):
    FILE = "split.json"
    FOLDER = "a split made by `edgeship split fit`"

    cut: str
    feature_shape: tuple[int, int, int]
    """Height, width and channels of the edge half's output."""
    channels: int = Field(ge=1)
    """Values sent per position."""
    bits: int = Field(ge=2, le=8)
    min_packets: int = Field(ge=1)
    identity: int = Field(0, ge=0, lt=2**32)
    """In every packet. It changes with the model and with the projection."""
