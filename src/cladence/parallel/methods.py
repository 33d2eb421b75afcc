"""The revision of each method whose work is saved in checkpoints.

Add one to a method's number whenever a change alters its results, or the form in which they are saved.
Saved work is then done again, and so never mixed with new. Version 0.1.0 had 1 throughout.
"""

REVISIONS = {
    # How files become trees and traits, and how species are matched.
    "reading": 2,
    # What is kept of each tree or trait: `pooling.record`.
    "record": 4,
    # The analyses of trees and traits, by the package that holds the class of their result.
    "arma": 5,
    "studies": 4,
    "regression": 4,
    "glm": 1,
    "ridge_rates": 2,
    "processes": 1,
    "joint": 2,
    "dating": 1,
    "speed": 6,
    "traits": 4,
    "discrete": 1,
    # The simulations of `power_study`, and the two tests that it runs on them.
    "power": 1,
}
BUILDS_ON = {
    "arma": ("ridge_rates",),
    "studies": ("arma", "ridge_rates", "speed"),
    "traits": ("speed",),
    "speed": ("ridge_rates",),
    "processes": ("arma", "speed"),
    "regression": ("processes", "discrete"),
}
FIRST = 1


def revisions(*methods: str) -> dict[str, int]:
    """The revisions of some methods and of those that they build on. One that is not listed has 0."""
    used = [name for method in methods for name in (method, *BUILDS_ON.get(method, ()))]
    return {name: REVISIONS.get(name, 0) for name in used}
