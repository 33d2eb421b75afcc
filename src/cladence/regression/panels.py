"""What a regression's figures show."""

import numpy as np
from scipy import special

from cladence.base.arrays import Floats, Ints
from cladence.figures.shapes import Band, Level, Levels, Panel, Points
from cladence.regression.linear import LinearModel

MOST_GROUPS, MOST_LEVELS, LINE_POINTS = 6, 30, 50


def fit_panel(fit: LinearModel, title: str = "", response: Floats | None = None) -> Panel:
    """Lines, for one numeric predictor and at most one factor; otherwise observed against fitted values."""
    design, response = fit.data.values[:, :-1], fit.data.values[:, -1] if response is None else response
    column, groups = _slope_column(fit), _groups(fit)
    if column is None or groups is None:
        fitted = fit.mean(design @ fit.params.to_numpy())
        return Panel("Fitted value", fit.response, [Points("", fitted, response)], title)
    names, x = fit.params.index, design[:, column]
    if (within := f"{names[column]} within species") in names:
        x = x + design[:, names.get_loc(within)]
    points = [
        Points(name, x[rows], response[rows], _band(fit, design[rows], column))
        for name, rows in groups.items()
    ]
    return Panel(names[column], fit.response, points, title)


def level_panel(fit: LinearModel, response: Floats | None = None) -> Levels | None:
    """With factors alone, or no predictor, each group of species and its fitted mean; otherwise None."""
    design, source = fit.data.values[:, :-1], fit.source
    response = fit.data.values[:, -1] if response is None else response
    if source is None or any(not each.levels for each in source.design.variables):
        return None
    factors = list(source.design.factors.values())
    codes = [source.design.level_codes(each, source.table, source.rows) for each in factors]
    cells, first, cell = np.unique(
        np.column_stack([*codes, np.zeros(fit.nobs, int)]), axis=0, return_index=True, return_inverse=True
    )
    if len(cells) > MOST_LEVELS:
        return None
    line = fit.tests.combine(design[first])
    means = np.column_stack([fit.mean(each) for each in (line.value, *line.interval(fit.level))])
    names = [
        ", ".join(str(each.levels[code]) for each, code in zip(factors, row, strict=False)) for row in cells
    ]
    groups = [
        Level(name or "All species", response[cell.ravel() == number], *means[number])
        for number, name in enumerate(names)
    ]
    return Levels(", ".join(each.name for each in factors), fit.response, groups)


def normal_scores(count: int) -> Floats:
    """Where this many standard normal values are expected to lie, in order."""
    return special.ndtri((np.arange(count) + 0.5) / count)


def _band(fit: LinearModel, design: Floats, column: int) -> Band:
    """The design is linear in one column, so the two extreme rows give the whole line."""
    x, share = design[:, column], np.linspace(0, 1, LINE_POINTS)[:, None]
    grid = (1 - share) * design[x.argmin()] + share * design[x.argmax()]
    # The line is that among species, so it takes in no slope within them.
    grid[:, grid.shape[1] - fit.data.n_within :] = 0
    line = fit.tests.combine(grid)
    return Band(grid[:, column], *map(fit.mean, (line.value, *line.interval(fit.level))))


def _slope_column(fit: LinearModel) -> int | None:
    """The design's one numeric predictor, if all its other terms are factors or interactions with them."""
    if fit.source is None:
        return 1 if fit.data.n_terms == 2 else None
    design = fit.source.design
    numeric = [each for each in design.variables if not each.levels]
    if len(numeric) != 1 or len(numeric[0].labels) != 1:
        return None
    return next((term.columns[0] for term in design.terms if term.variables == (numeric[0],)), None)


def _groups(fit: LinearModel) -> dict[str, Ints] | None:
    """The rows at each level of the only factor; None if there are too many to tell apart."""
    if fit.source is None or not fit.source.design.factors:
        return {"": np.arange(fit.nobs)}
    factor, *others = fit.source.design.factors.values()
    if others or len(factor.levels) > MOST_GROUPS:
        return None
    codes = fit.source.design.level_codes(factor, fit.source.table, fit.source.rows)
    # Levels such as TRUE mean nothing without the expression that they come from.
    prefix = "" if factor.grouping else f"{factor.name}: "
    return {f"{prefix}{level}": np.flatnonzero(codes == code) for code, level in enumerate(factor.levels)}
