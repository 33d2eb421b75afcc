// Sorting and searching a table, and fitting it to a narrow screen or to paper. See tables.py for the data.

function startTable(box, nodes) {
  const MOST_ROWS = 200, PRINTED_CHARACTERS = 112, WRAPPED_TEXT = 26;

  const table = box.querySelector("table"), scroller = table.parentElement, body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells], numeric = headings.map((cell) => cell.classList.contains("n"));
  const search = box.querySelector("input"), status = box.querySelector("[role=status]"), cue = box.querySelector(".cue");
  const first = [...body.rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  let all, sorted = null;

  // Sorting and searching

  const number = (text) => (text ? Number(text.replace("inf", "Infinity")) : NaN);
  const collator = new Intl.Collator("en", { numeric: true });

  function compare(a, b) {
    const [x, y] = [a[sorted.column], b[sorted.column]];
    // Empty cells go last, either way.
    if (!x || !y) return !x - !y;
    return sorted.sign * (numeric[sorted.column] ? number(x) - number(y) || 0 : collator.compare(x, y));
  }

  async function update() {
    all ??= box.dataset.more ? unpack(box.dataset.more).then((more) => first.concat(more)) : first;
    const every = await all, query = plain(search?.value ?? "");
    const rows = every.filter((row) => !query || row.some((text) => plain(text).includes(query)));
    if (sorted) rows.sort(compare);
    fill(rows.slice(0, MOST_ROWS));
    const [found, total] = [rows.length, every.length].map((count) => count.toLocaleString("en"));
    const said = query ? [`${found} of ${total} rows match.`] : [];
    if (rows.length > MOST_ROWS && (query || sorted)) said.push(`The first ${MOST_ROWS} in this order are shown.`);
    if (status) status.textContent = said.join(" ");
    scroller.scrollTop = 0;
    markCut();
  }

  const fill = (rows) => body.replaceChildren(...rows.map((row) => make("tr", {}, ...row.map(cell))));
  const breakable = (text) => text.split(/(?<=_)/).flatMap((part) => [make("wbr"), part]).slice(1);

  function cell(text, column) {
    if (numeric[column]) return make("td", { className: "n" }, text);
    if (!nodes.has(text)) return make("td", {}, ...breakable(text));
    return make("td", {}, make("a", { className: "node", href: "#panel" }, ...breakable(text)));
  }

  // A third click brings back the first order.
  function sortBy(column) {
    const sign = sorted?.column === column ? (sorted.sign > 0 ? -1 : 0) : 1;
    sorted = sign ? { column, sign } : null;
    for (const heading of headings) heading.removeAttribute("aria-sort");
    if (sign) headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    update();
  }

  // A narrow screen

  // Part of a number is a wrong number, so a column shows only while all of it is in view.
  function markCut() {
    const left = headings[0].getBoundingClientRect().right;
    const right = scroller.getBoundingClientRect().left + scroller.clientWidth;
    const outside = { before: 0, after: 0 };
    headings.slice(1).forEach((heading, place) => {
      const span = heading.getBoundingClientRect(), before = span.left < left - 4, after = span.right > right + 4;
      outside.before += before;
      outside.after += after;
      const hidden = numeric[place + 1] && (before || after) && span.width <= right - left;
      for (const row of table.rows) row.cells[place + 1].classList.toggle("cut", hidden);
    });
    const more = (count) => `${count} more column${count > 1 ? "s" : ""}`;
    cue.hidden = scroller.scrollWidth <= scroller.clientWidth + 4;
    cue.replaceChildren(
      make("span", {}, outside.before ? `← ${more(outside.before)}` : ""),
      make("span", {}, outside.after ? `${more(outside.after)}: scroll →` : ""),
    );
    scroller.style.scrollPaddingLeft = `${headings[0].offsetWidth}px`;
  }

  // Paper

  // Columns that do not fit go into further tables, each with the columns that name the rows.
  function bands() {
    const longest = (texts) => texts.reduce((most, text) => Math.max(most, text.length), 0);
    const widths = headings.map((heading, column) => {
      const cells = longest([...body.rows].map((row) => row.cells[column].textContent));
      return 1.4 + Math.min(WRAPPED_TEXT, Math.max(cells, longest(heading.textContent.split(/[_\s]/)) + 1));
    });
    const keys = [...widths.keys()].slice(0, Number(box.dataset.keys)), found = [[...keys]];
    for (let column = keys.length; column < widths.length; column++) {
      const used = found.at(-1).reduce((sum, each) => sum + widths[each], 0);
      if (found.at(-1).length > keys.length && used + widths[column] > PRINTED_CHARACTERS) found.push([...keys]);
      found.at(-1).push(column);
    }
    return found;
  }

  function layOutForPaper() {
    const tables = bands().map((columns) => {
      const copy = table.cloneNode(true);
      for (const row of copy.rows) row.replaceChildren(...columns.map((column) => row.cells[column]));
      // Chromium repeats the headings on each page only if they hold no buttons.
      for (const button of copy.querySelectorAll("button")) button.replaceWith(...button.childNodes);
      return copy;
    });
    box.querySelector(".printed")?.remove();
    scroller.before(make("div", { className: "printed" }, ...tables));
  }

  fill(first);
  headings.forEach((heading, column) => {
    const words = breakable(heading.textContent);
    heading.replaceChildren(...(first.length > 1 ? [make("button", { title: "Sort", onclick: () => sortBy(column) }, ...words)] : words));
  });
  if (search) Object.assign(search, { hidden: false, oninput: update });
  scroller.onscroll = markCut;
  new ResizeObserver(markCut).observe(scroller);
  addEventListener("beforeprint", layOutForPaper);
  addEventListener("afterprint", () => box.querySelector(".printed")?.remove());
}
