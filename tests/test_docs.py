"""The manual's examples run and print what it says, its links lead somewhere, and its figures are current."""

import re
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import cladence
from cladence.cli import COMMANDS
from docs.tools import evidence, gallery
from docs.tools.examples import run_page
from docs.tools.pages import pages
from tests.io.test_advice import options_of

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
MARKDOWN = MarkdownIt().enable("table")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


@pytest.fixture
def in_example(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("example", ".")


def tokens(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each link and picture within the project."""
    inline = [child for token in tokens(page) for child in token.children or []]
    targets = [unquote(url) for child in inline if (url := child.attrGet("href") or child.attrGet("src"))]
    parts = [target.partition("#") for target in targets if not target.startswith(("http:", "https:"))]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    """As GitHub and the site make them."""
    found = tokens(page)
    headings = [found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each([page for page in PAGES if page != gallery.PAGE and "```" in page.read_text(encoding="utf-8")])
def test_examples_run_and_print_what_is_quoted(page, in_example):
    assert run_page(page, figures=False) == []


def test_a_quotation_that_is_not_printed_is_caught(in_example):
    Path("page.md").write_text("```sh\ncladence check tree.nwk\n```\n\n> has 90 tips\n>\n> has 91 tips\n")
    assert run_page(Path("page.md"), figures=False) == ["has 91 tips"]


def test_the_gallery_shows_every_figure_that_its_examples_draw(in_example):
    run_page(gallery.PAGE, figures=True)
    shown, drawn = set(gallery.pictures().values()), set(Path().glob("*/*.png"))
    assert {figure.name for figure in shown - drawn} <= {"neighbor-net.png"}
    assert {figure.name for figure in drawn} <= {figure.name for figure in shown}


def test_the_gallery_is_small_and_keeps_no_other_picture():
    kept = set((ROOT / "docs" / "gallery").iterdir())
    assert kept == set(gallery.pictures())
    assert sum(picture.stat().st_size for picture in kept) < 1_000_000


@each(PAGES)
def test_links_lead_to_files_and_headings(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not path.is_file() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {path for path, _ in links(README)} == {README}


def test_every_command_and_public_name_is_listed():
    lists = [ROOT / "docs" / name for name in ("which-analysis.md", "reference.md")]
    code = re.findall(r"`(?:cladence )?(\w+)", " ".join(page.read_text(encoding="utf-8") for page in lists))
    assert {*COMMANDS, *cladence.__all__} - set(code) == set()


def test_every_option_that_is_named_exists():
    text = " ".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "CHANGELOG.md")
    named = set(re.findall(r"`(--[a-z-]+)", text))
    assert named - {option for command in COMMANDS for option in options_of(command)} == set()


def test_measured_figures_are_those_of_the_saved_results():
    stale = [page.name for page, text in pages().items() if page.read_text(encoding="utf-8") != text]
    assert stale == [], "Run make docs, and check that the sentences around what changed are still true."


def test_a_summary_has_each_range_with_known_misses_in_bold(monkeypatch):
    saved = pd.DataFrame(
        {"kind": list("aabb"), "tips": [10, 20, 10, 20], "wrong": [0.02, 0.0904, 0.05, 0.05]}
    )
    monkeypatch.setattr(evidence, "saved", lambda name: saved)
    monkeypatch.setattr(evidence, "known_misses", lambda: ["toy [a; 20] wrong"])
    lines = evidence.table("toy", ["kind"], {"Wrong": "wrong"}, times=100).splitlines()
    assert lines[2:4] == ["| a | **2 to 9** |", "| b | 5 |"]
    with pytest.raises(ValueError, match="no values"):
        evidence.table("toy", {"Renamed": "kind == 'c'"}, {"Wrong": "wrong"})
