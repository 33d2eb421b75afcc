"""The report in headless Chromium, opened from disk."""

import shlex
import shutil

import pandas as pd
import pytest

import cladence
from cladence.cli import run
from tests.report.example import MARKUP, example, save

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

# Where explorer.js draws the tree within its canvas.
TOP, BOTTOM, LEFT, NAMES = 10, 42, 14, 230
N38 = "Aotus_trivirgatus to Callimico_goeldii, 10 species (n38)"

LARGE = {"viewport": {"width": 1100, "height": 1300}}
LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
# A4 within the page's margins, at 96 pixels to the inch.
A4 = {"viewport": {"width": 703, "height": 1032}}


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield driver.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def open_page(browser):
    """Opens a folder's report, and afterwards requires that nothing was fetched and nothing went wrong."""
    contexts, folders, requests, faults = [], [], [], []

    def visit(folder, screen=LARGE):
        contexts.append(browser.new_context(**screen))
        folders.append(folder.as_uri())
        page = contexts[-1].new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.goto((folder / "report.html").as_uri())
        page.wait_for_selector("th button")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert [url for url in requests if not url.startswith(("data:", *folders))] == []
    assert not faults


@pytest.fixture
def open_report(open_page, tmp_path):
    def visit(result, **options):
        save(result, tmp_path, **options)
        page = open_page(tmp_path)
        expect_rows(page, result.matching.tree.n_tips)
        return page

    return visit


@pytest.fixture(scope="module")
def primates(tmp_path_factory):
    """Runs a command on the primates, and gives the folder of its results."""

    def folder_of(command, *options):
        folder, inputs = tmp_path_factory.mktemp(command), cladence.example_files()
        assert run([command, *map(str, inputs), *options, "--out", str(folder)]) == 0
        return folder

    return folder_of


@pytest.fixture(scope="module")
def rates(primates):
    return primates("rates", "--trait", "skull_length", "--log", "--no-figures")


def expect_rows(page, rows):
    expect(page.locator("#tree")).to_have_attribute("data-rows", str(rows), timeout=20_000)


def tip_position(page, row, rows):
    box = page.locator("#tree").bounding_box()
    return {"x": box["width"] - NAMES - 1, "y": TOP + (row + 0.5) / rows * (box["height"] - TOP - BOTTOM)}


def test_pointing_at_each_tip_shows_its_own_values_as_text(open_report):
    result = example(10)
    page = open_report(result)
    for row, name in enumerate(result.matching.tree.tip_names):
        page.hover("#tree", position=tip_position(page, row, 10))
        rate, group = result.branches.loc[name]
        assert page.inner_text("#tooltip").split("\n")[:3] == [name, f"rate: {rate:.4g}", f"group: {group}"]
    page.select_option("#column", "group")
    assert page.locator("#key span").all_inner_texts() == [MARKUP, "up"]
    page.click("#tables th:has-text('group')")
    page.click("#tables a.node:has-text('onerror') >> nth=-1")
    expect(page.locator("#found")).to_contain_text(MARKUP)
    assert page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)") == [1500]


def test_a_click_zooms_to_the_clade(open_report):
    result = example(16)
    tree, page = result.matching.tree, open_report(result, figures=False)
    node = next(node for node in range(1, tree.n_nodes) if tree.clade_sizes[node] >= 4)
    size, first = tree.clade_sizes[node], tree.tip_names.index(tree.clade(node)[0])
    width = page.locator("#tree").bounding_box()["width"] - LEFT - NAMES
    x = LEFT + width * (tree.depths[node] - tree.lengths[node] / 2) / tree.height
    for half_row in range(2 * first, 2 * (first + size)):
        position = tip_position(page, half_row / 2, 16) | {"x": x}
        page.hover("#tree", position=position)
        if page.is_visible("#tooltip") and page.inner_text("#tooltip").startswith(
            tree.keys[node].replace("+", " to ") + f", {size} species"
        ):
            page.click("#tree", position=position)
            break
    assert size < 16
    expect_rows(page, size)


def test_twenty_thousand_tips_can_be_searched_zoomed_and_moved(open_report, tmp_path):
    result = example(20_000)
    names, page = result.matching.tree.tip_names, open_report(result)
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page.click("#zoom-in")
    expect_rows(page, 10_000)

    page.fill("#search", "genus T1234")
    expect(page.locator("#found")).to_contain_text(
        f"Genus_t1234 (1 of 11 matches; Enter for the next). rate: {result.branches.rate['Genus_t1234']:.4g}"
    )
    expect_rows(page, 30)
    middle = tip_position(page, 14.5, 30)
    page.hover("#tree", position=middle)
    expect(page.locator("#tooltip")).to_contain_text("Genus_t1234\n")

    page.mouse.down()
    page.hover("#tree", position=tip_position(page, 4.5, 30))
    page.mouse.up()
    page.hover("#tree", position=middle)
    assert page.inner_text("#tooltip").split("\n")[0] == names[names.index("Genus_t1234") + 10]

    page.keyboard.down("Control")
    page.mouse.wheel(0, 100)
    page.keyboard.up("Control")
    expect_rows(page, 45)
    page.fill("#search", "no such species")
    expect(page.locator("#found")).to_contain_text("No species")
    page.click("#reset")
    expect_rows(page, 20_000)


def top_of(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def highlight_on_screen(page):
    """How far down the screen the highlighted name lies."""
    return page.evaluate("""async () => {
        await new Promise(requestAnimationFrame), await new Promise(requestAnimationFrame);
        const canvas = document.getElementById("tree"), box = canvas.getBoundingClientRect();
        const copy = new OffscreenCanvas(1, canvas.height).getContext("2d");
        copy.drawImage(canvas, 2 - canvas.width, 0);
        const edge = copy.getImageData(0, 0, 1, canvas.height).data;
        const row = edge.findIndex((value, place) => place % 4 === 3 && value) / 4;
        return row < 0 ? null : box.top + (row * box.height) / canvas.height;
    }""")


def test_each_question_stands_alone_above_the_tables_and_the_contents_lead_there(open_page, rates):
    page = open_page(rates, LAPTOP)
    questions = page.locator("#answer .question")
    assert [each.endswith("?") for each in questions.locator("h3").all_inner_texts()] == [True] * 5
    assert questions.first.locator("dt").all_inner_texts() == ["Answer", "Size", "Limits", "Terms"]
    answer = page.inner_text("#answer")
    assert all(
        words in answer for words in ("φ is the share", "AICc scores", "under ARMA(p,q)", "Quote this φ")
    )
    assert not page.locator("#answer table").count()
    assert page.locator("nav a").count() == page.locator("section").count()
    page.click("nav a:has-text('Details')")
    assert abs(top_of(page, "#details")) < 50


def test_a_clades_row_names_its_species_and_leads_to_the_tree_and_back(open_page, rates):
    page = open_page(rates, LAPTOP)
    link = page.locator("#details a", has_text=N38)
    link.scroll_into_view_if_needed()
    before = link.bounding_box()["y"]
    link.click()
    expect(page.locator("#found")).to_contain_text(f"{N38}. rate: -0.0497")
    assert 0 < highlight_on_screen(page) < 800
    page.go_back()
    expect(link).to_be_in_viewport()
    assert link.bounding_box()["y"] == pytest.approx(before, abs=30)
    page.fill("#search", "n39")
    expect(page.locator("#found")).to_contain_text("9 species (n39)")


def test_a_cut_table_leads_with_the_fastest_branch_and_all_of_it_is_sorted_and_searched(open_report):
    result = example(5000)
    page, rate = open_report(result, figures=False), result.branches["rate"]
    table = page.locator("#tables .table")
    first = table.locator("tbody tr").first.locator("td").nth(1)
    expect(first).to_have_text(f"{rate[rate.abs().idxmax()]:.4g}")
    for expected in rate.min(), rate.max(), rate[rate.abs().idxmax()]:
        table.get_by_role("button", name="rate").click()
        expect(first).to_have_text(f"{expected:.4g}")
    slowest = rate[[f"Genus_t{number}" for number in range(1000, 5000)]].abs().idxmin()
    table.locator("input").fill(slowest.replace("_", " ").upper())
    expect(table.get_by_role("status")).to_contain_text("of 9,999 rows match")
    table.get_by_role("link", name=slowest, exact=True).click()
    expect(page.locator("#found")).to_contain_text(f"{slowest}. rate: {rate[slowest]:.4g}")


def test_a_match_is_on_the_screen_and_its_name_responds(open_page, rates):
    page = open_page(rates, LAPTOP)
    page.fill("#search", "galago moholi")
    y, box = highlight_on_screen(page), page.locator("#tree").bounding_box()
    assert 0 < y < 785
    expect(page.locator("#search")).to_be_in_viewport()
    page.mouse.move(box["x"] + box["width"] - 150, y + 6)
    expect(page.locator("#tooltip")).to_contain_text("Galago_moholi\nrate: -0.06567")


def test_the_keyboard_reaches_a_clades_interval(open_page, rates):
    page, table = open_page(rates, LAPTOP), pd.read_csv(rates / "rates.csv", index_col=0)
    page.fill("#search", "aotus")
    page.focus("#tree")
    for key, node in (
        ("ArrowDown", "Callimico_goeldii"),
        ("ArrowUp", "Aotus_trivirgatus"),
        ("ArrowLeft", "n38"),
    ):
        page.keyboard.press(key)
        row = table.loc[node]
        expect(page.locator("#found")).to_contain_text(f"{row['clade']}. rate")
        expect(page.locator("#found")).to_contain_text(
            f"lower: {row['lower']:.4g}, upper: {row['upper']:.4g}"
        )


def test_the_key_has_units_and_a_small_spread_gets_like_colours(open_page, rates):
    page = open_page(rates, LAPTOP)
    expect(page.locator("#key")).to_contain_text("Change in log(skull_length) per unit of branch length")
    page.select_option("#column", "variance")
    expect(page.locator("#key")).to_contain_text(
        "variance per unit of branch length; the differences are not"
    )
    low, high = map(float, page.locator("#key span").all_inner_texts()[:2])
    variance = pd.read_csv(rates / "rates.csv")["variance"]
    assert low < variance.min() / 2 and 2 * variance.max() < high


def test_back_from_a_figure_finds_the_tree_as_it_was(open_report):
    page = open_report(example(60))
    page.select_option("#column", "group")
    page.fill("#search", "genus t17")
    expect_rows(page, 30)
    highlight_on_screen(page)
    picture = page.evaluate("tree.toDataURL()")
    page.click("figcaption a:has-text('PNG')")
    page.wait_for_url("**/rate_tree.png")
    page.go_back()
    expect(page.locator("#key b")).to_have_text("group")
    assert (page.input_value("#column"), page.input_value("#search")) == ("group", "genus t17")
    highlight_on_screen(page)
    assert page.evaluate("tree.toDataURL()") == picture


def test_after_a_search_a_swipe_moves_the_tree_and_at_its_end_the_page(open_page, rates):
    page = open_page(rates, PHONE)
    page.fill("#search", "galago moholi")
    touch, start = page.context.new_cdp_session(page), highlight_on_screen(page)
    assert 0 < start < 844

    def swipe(distance):
        before = page.evaluate("scrollY")
        gesture = {"x": 150, "y": 500, "yDistance": distance, "gestureSourceType": "touch", "speed": 2000}
        touch.send("Input.synthesizeScrollGesture", gesture)
        return page.evaluate("scrollY") - before

    assert swipe(60) == 0
    assert highlight_on_screen(page) > start + 40
    assert swipe(-300) > 150


VISIBLE_PARTS = """box => {
    const left = box.querySelector("th").getBoundingClientRect().right - 4;
    const right = box.querySelector(".scroll").getBoundingClientRect().right + 4;
    return [...box.querySelectorAll("tbody tr:first-child td.n")].map((cell) => {
        const span = cell.getBoundingClientRect();
        const inked = getComputedStyle(cell).color !== "rgba(0, 0, 0, 0)";
        if (!inked || span.right <= left || span.left >= right) return "none";
        return span.left >= left && span.right <= right ? "whole" : "part";
    });
}"""


def test_a_phone_shows_no_part_of_a_number_and_says_that_there_is_more(open_page, rates):
    page = open_page(rates, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    table = page.locator("#details .table", has_text="tau2")
    expect(table.locator(".cue")).to_contain_text("more columns: scroll →")
    seen = set()
    for offset in range(0, 900, 75):
        table.locator(".scroll").evaluate("(box, offset) => box.scrollTo(offset, 0)", offset)
        page.evaluate("new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))")
        parts = table.evaluate(VISIBLE_PARTS)
        assert "part" not in parts
        seen.update(column for column, part in enumerate(parts) if part == "whole")
    assert len(seen) == len(parts) == 12
    expect(table.locator(".cue")).to_contain_text("← ")


def test_a4_has_every_column_of_every_table(open_page, rates, primates, tmp_path):
    wide = pd.DataFrame(-1.234e-100, ["a" * 60, "b"], [f"a_long_heading_{number}" for number in range(24)])
    save(example(more_tables={"wide": wide}), tmp_path, figures=False)
    for folder in rates, primates("correlate", "--no-figures"), tmp_path:
        page = open_page(folder, A4)
        headings = set(page.locator("th").all_text_contents())
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert set(page.locator("th:visible").all_text_contents()) == headings
        edges = page.eval_on_selector_all(
            "table, p", "all => all.map(each => each.getBoundingClientRect().right)"
        )
        assert max(edges) <= 703 == page.evaluate("document.documentElement.scrollWidth")


def test_the_command_shown_repeats_the_result_and_the_methods_name_the_software(open_page, primates, cli):
    folder = primates("signal", "--trait", "skull_length", "--log", "--no-figures")
    page, saved = open_page(folder), (folder / "result.json").read_text(encoding="utf-8")
    program, *arguments = shlex.split(page.inner_text("#reproduce code >> nth=0"))
    assert (program, arguments[-2:]) == ("cladence", ["--seed", "0"])
    assert cli(*arguments, "--json").out.endswith(saved)
    assert page.inner_text("#methods p").endswith(f"We used cladence {cladence.__version__}.")


@pytest.mark.parametrize(
    ("command", "name"), [(["correlate"], "Pairs"), (["pgls", "log_orbit_area ~ 1"], "Fit")]
)
def test_the_result_has_a_figure(open_page, primates, command, name):
    page = open_page(primates(*command), LAPTOP)
    assert page.get_by_alt_text(name).evaluate("image => image.naturalWidth") > 800
