"""The upright hulls of shapes that are not upright boxes."""

import math
from collections.abc import Sequence

from edgeship.errors import EdgeshipError

Corners = tuple[float, float, float, float]
HULLS = "polygons, ellipses and turned boxes became their upright hulls"
NO_OUTLINE = "points, lines and other shapes with no outline were left out"


def polygon_hull(xy: Sequence[float]) -> Corners:
    if len(xy) < 6 or len(xy) % 2:
        raise EdgeshipError(f"a polygon has {len(xy)} coordinates, but needs three or more pairs.")
    return min(xy[::2]), min(xy[1::2]), max(xy[::2]), max(xy[1::2])


def turned_box_hull(box: Corners, degrees: float, pivot: tuple[float, float] | None = None) -> Corners:
    """Clockwise on the screen, about `pivot` or else about the box's centre."""
    x0, y0, x1, y1 = box
    x, y = pivot or ((x0 + x1) / 2, (y0 + y1) / 2)
    turn, centre = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees))), complex(x, y)
    points = [(complex(across, down) - centre) * turn + centre for across in (x0, x1) for down in (y0, y1)]
    return polygon_hull([part for point in points for part in (point.real, point.imag)])


def ellipse_hull(x: float, y: float, radius_x: float, radius_y: float, degrees: float) -> Corners:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    across, down = math.hypot(radius_x * cos, radius_y * sin), math.hypot(radius_x * sin, radius_y * cos)
    return x - across, y - down, x + across, y + down
