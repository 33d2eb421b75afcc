"""What a scatter plot is given to draw. Making these needs no Matplotlib."""

from typing import NamedTuple

from cladence.base.arrays import Floats


class Band(NamedTuple):
    x: Floats
    line: Floats
    lower: Floats
    upper: Floats


class Points(NamedTuple):
    """One group's points. Without a band, they are compared with the line y = x."""

    name: str
    x: Floats
    y: Floats
    band: Band | None = None


class Panel(NamedTuple):
    x_label: str
    y_label: str
    groups: list[Points]
    title: str = ""


class Level(NamedTuple):
    """A group's values, and its fitted mean with the limits of its interval."""

    name: str
    y: Floats
    mean: float
    lower: float
    upper: float


class Levels(NamedTuple):
    x_label: str
    y_label: str
    groups: list[Level]
