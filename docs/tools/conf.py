"""Sphinx's settings. The site is the README, the Markdown pages that it lists, and the docstrings."""

import inspect
import re
import shutil
import sys
from pathlib import Path

import cladence

project, release = "cladence", cladence.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
API = "docs/tools/api"
include_patterns = ["*.md", "docs/**", "src/cladence/data/*/README.md"]
exclude_patterns = [".*", "site", "build"]
source_suffix = {".md": "markdown", ".rst": "restructuredtext"}
myst_heading_anchors = 3
smartquotes = False
highlight_language = "text"

default_role = "code"
napoleon_custom_sections = ["Unsuitable"]
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_member_order = "bysource"

html_theme, html_title = "furo", "cladence"
html_copy_source = html_show_copyright = False
# A browser does not let a page that was opened from disk read the others.
html_show_search_summary = False


def contents(readme):
    """A part of the sidebar for each row of the README's table of pages."""
    text = ""
    for part, links in re.findall(r"^\| ([^|]+) \| (\[.*\.md\)) \|$", readme, re.MULTILINE):
        pages = [f"{title} <{page}>" for title, page in re.findall(r"\[(.+?)\]\((.+?)\.md\)", links)]
        pages += [API] if part == "Reference" else []
        text += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {part}", *pages, "```", ""])
    return text


def api():
    """Every public name, and then the class of each result that a public function returns."""
    public = {name: getattr(cladence, name) for name in cladence.__all__}
    text, results = "", {}
    for name, each in public.items():
        if inspect.isclass(each):
            text += f"\n.. autoclass:: cladence.{name}\n   :members:\n"
            continue
        text += f"\n.. autofunction:: cladence.{name}\n"
        for word in re.findall(r"\w+", str(each.__annotations__.get("return"))):
            found = getattr(sys.modules[each.__module__], word, None)
            if inspect.isclass(found) and found.__module__.startswith("cladence.") and word not in public:
                results.setdefault(f"{found.__module__}.{word}", []).append(f":func:`~cladence.{name}`")
    text += "\nResults\n-------\n"
    for name, makers in results.items():
        text += f"\n.. autoclass:: {name}()\n   :members:\n\n   Returned by {', '.join(makers)}.\n"
    return text


def complete(app, name, source):
    if name == root_doc:
        source[0] += contents(source[0])
    elif name == API:
        source[0] += api()
    elif name.startswith("src/"):
        source[0] = "---\norphan: true\n---\n" + source[0]


def open_sections(app, kind, name, thing, options, lines):
    """Napoleon knows a section only if its heading has a line to itself."""
    lines[:] = re.sub(r"^(Returns|Unsuitable): ", r"\1:\n    ", "\n".join(lines), flags=re.M).split("\n")


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", complete)
    app.connect("autodoc-process-docstring", open_sections, priority=100)
    app.connect("build-finished", add_index)
