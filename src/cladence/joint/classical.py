"""The four classical statistics of MANOVA, with their usual F approximations."""

import numpy as np
from scipy import special

from cladence.base.arrays import Floats
from cladence.base.errors import InputError
from cladence.gaussian.triangles import triangle_of

CLASSICAL = {
    "Pillai": "Pillai's trace",
    "Wilks": "Wilks' lambda",
    "Hotelling-Lawley": "the Hotelling-Lawley trace",
    "Roy": "Roy's largest root",
}


def classical_test(
    name: str, explained: Floats, df: int, residuals: Floats, n_terms: int
) -> dict[str, float]:
    """`explained` and `residuals` are contrasts: what a term of `df` columns adds, and what is left."""
    size, df_resid = residuals.shape[1], len(residuals) - n_terms
    if df_resid < size + 2 or np.linalg.matrix_rank(residuals, 1e-9 * np.linalg.norm(residuals)) < size:
        raise InputError(
            f"The {name} test needs more species than responses and terms together, and no response that "
            "the others determine. The default test has no such limit."
        )
    triangle, fewer = triangle_of(residuals), min(size, df)
    roots = np.linalg.svd(np.linalg.solve(triangle.T, explained.T), compute_uv=False)[:fewer] ** 2
    first = size * df
    if name == "Pillai":
        statistic, second = (roots / (1 + roots)).sum(), fewer * (df_resid - size + fewer)
        ratio = statistic / (fewer - statistic)
    elif name == "Wilks":
        power = np.sqrt((first**2 - 4) / (size**2 + df**2 - 5)) if size**2 + df**2 > 5 else 1.0
        statistic, second = 1 / (1 + roots).prod(), (df_resid - (size - df + 1) / 2) * power - first / 2 + 1
        ratio = statistic ** (-1 / power) - 1
    elif name == "Hotelling-Lawley":
        statistic, second = roots.sum(), fewer * (df_resid - size - 1) + 2
        ratio = statistic / fewer
    else:
        first = max(size, df)
        statistic, second, ratio = roots[0], df_resid - first + df, roots[0]
    f_ratio = float(ratio * second / first)
    pvalue = float(special.fdtrc(first, second, f_ratio))
    return {"statistic": float(statistic), "F": f_ratio, "df1": first, "df2": float(second), "pvalue": pvalue}
