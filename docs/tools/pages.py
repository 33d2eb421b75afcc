"""Write the pages that hold measured figures, from their templates: ``python -m docs.tools.pages``."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from docs.tools import evidence, timings
from docs.tools.markdown import two_figures
from validation import catalogue, discrete_simulators, uneven

TEMPLATES = Path(__file__).parent / "templates"
ROOT = Path(__file__).parents[2]
NOTICE = "<!-- Made by `make docs` from docs/tools/templates/{name}. Edit that, not this. -->\n"
README_PART = re.compile(r"(<!-- From (readme/\S+), by `make docs` -->\n).*?(<!-- End -->)", re.DOTALL)


def _render(name):
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"duration": timings.duration, "two_figures": two_figures}
    sets = {"Even": uneven.EVEN, "Uneven": uneven.UNEVEN, "Held out": uneven.HELD_OUT}
    return environment.get_template(name).render(
        among=evidence.among,
        figure=evidence.figure,
        known_misses=evidence.known_misses_table,
        source=evidence.source,
        table=evidence.table,
        beside_peers=timings.beside_peers,
        largest=timings.largest,
        first_runs=timings.first_runs,
        timing=timings.timing,
        study=catalogue.load,
        sets={label: evidence.among(kinds) for label, kinds in sets.items()},
        kinds={kind: evidence.among([kind]) for kind in uneven.EVEN | uneven.UNEVEN},
        discrete=discrete_simulators,
    )


def pages():
    """What each generated page, and the README, should hold."""
    names = [path.relative_to(TEMPLATES).as_posix() for path in sorted(TEMPLATES.rglob("*.jinja"))]
    texts = {
        ROOT / "docs" / name.removesuffix(".jinja"): NOTICE.format(name=name) + _render(name)
        for name in names
        if not name.startswith("readme/")
    }
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    readme = README_PART.sub(lambda part: f"{part[1]}\n{_render(part[2])}\n{part[3]}", readme)
    return texts | {ROOT / "README.md": readme}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
