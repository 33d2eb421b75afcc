// The zoomable tree. Nodes are in preorder, so a clade is a run of nodes; see explorer.py for the data.

// Returns each node by its name.
function startExplorer(tree) {
  const MARGIN = { top: 10, bottom: 42, left: 14 };
  const NAME_HEIGHT = 12, MOST_NAMES = 100, FEWEST_ROWS = 4, ROWS_AROUND_MATCH = 30;
  const POINTER_REACH = 6, DRAG_START = 4, LEAST_HEIGHT = 200;

  const element = (id) => document.getElementById(id);
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const canvas = element("tree"), context = canvas.getContext("2d"), tooltip = element("tooltip");

  const { parent, row, time, tips } = tree;
  const direction = tree.time.some((value) => value < time[0]) ? -1 : 1;
  const depth = time.map((value) => direction * (value - time[0]));
  const height = depth.reduce((a, b) => Math.max(a, b)) || 1;
  const tipsShown = new Int32Array(parent.length);
  for (let node = parent.length - 1; node > 0; node--) {
    tipsShown[node] ||= 1;
    tipsShown[parent[node]] += tipsShown[node];
  }
  // Large clades' branches are painted last, so that a crowd of twigs cannot hide them.
  const paintOrder = [...parent.keys()].slice(1).sort((a, b) => tree.size[a] - tree.size[b]);
  const nodes = new Map(tree.name.map((name, node) => [name, node])), searchable = tree.name.map(plain);
  const allNames = tips.length <= MOST_NAMES ? tips.length * (NAME_HEIGHT + 0.1) + MARGIN.top + MARGIN.bottom : 0;
  const fullHeight = Math.max(allNames, clamp(tips.length * NAME_HEIGHT * 2, 260, 640));

  // The view is the rows from `top` to `bottom` and the depths from `left` to `right`.
  let view, plot, column, pixelColours, owner, drag, scheduled;
  let matches = [], match = 0, selected, named = [];

  // The view

  function show(top, bottom, left, right) {
    const rows = clamp(bottom - top, Math.min(FEWEST_ROWS, tips.length), tips.length);
    const span = clamp(right - left, height * 1e-5, height);
    top = clamp((top + bottom - rows) / 2, -0.5, tips.length - 0.5 - rows);
    left = clamp(left, 0, height - span);
    view = { top, bottom: top + rows, left, right: left + span };
    // With nowhere to drag the tree to, a finger scrolls the page.
    canvas.style.touchAction = rows < tips.length ? "pinch-zoom" : "auto";
    tooltip.hidden = true;
    scheduled ??= requestAnimationFrame(draw);
  }

  const showAll = () => show(-0.5, tips.length - 0.5, 0, height);
  const xOf = (value) => MARGIN.left + ((value - view.left) / (view.right - view.left)) * plot.width;
  const yOf = (value) => MARGIN.top + ((value - view.top) / (view.bottom - view.top)) * plot.height;

  function zoom(factor, share = 0.5) {
    const rows = view.bottom - view.top, centre = view.top + share * rows;
    const wanted = clamp(rows * factor, Math.min(FEWEST_ROWS, tips.length), tips.length);
    // Zooming out widens time as well, so that it ends at the whole tree.
    const span = view.right - view.left;
    let regained = 0;
    if (factor > 1) regained = wanted < tips.length ? Math.log(wanted / rows) / Math.log(tips.length / rows) : 1;
    const left = view.right - span - regained * (height - span);
    show(centre - share * wanted, centre + (1 - share) * wanted, left, view.right);
  }

  // Returns how many pixels of `dy` were left over at the end of the tree.
  function move(dx, dy) {
    const from = view, perPixel = (from.bottom - from.top) / plot.height, span = (dx / plot.width) * (from.right - from.left);
    show(from.top - dy * perPixel, from.bottom - dy * perPixel, from.left - span, from.right - span);
    return dy - (from.top - view.top) / perPixel;
  }

  // The whole tree may be taller than the screen, to name every tip. A part that was asked for must all be seen.
  function fitScreen() {
    const above = element("stage").getBoundingClientRect().top - element("panel").getBoundingClientRect().top;
    canvas.style.height = `${clamp(innerHeight - above - 20, LEAST_HEIGHT, fullHeight)}px`;
    element("panel").scrollIntoView({ block: "nearest" });
  }

  function extent(node) {
    let top = row[node], bottom = row[node], right = depth[node];
    for (let other = node + 1; parent[other] >= node; other++) {
      [top, bottom, right] = [Math.min(top, row[other]), Math.max(bottom, row[other]), Math.max(right, depth[other])];
    }
    return { top: top - 0.5, bottom: bottom + 0.5, left: depth[Math.max(parent[node], 0)], right };
  }

  function showClade(node) {
    while (node > 0 && tipsShown[node] === 1) node = parent[node];
    const { top, bottom, left, right } = extent(node);
    show(top, bottom, left, right);
  }

  function zoomTo(node) {
    select(node);
    fitScreen();
    showClade(node);
  }

  // A species or a small clade is shown among its neighbours.
  function reveal(node, remark = "") {
    select(node, remark);
    fitScreen();
    const rows = Math.min(ROWS_AROUND_MATCH, Math.floor((canvas.clientHeight - MARGIN.top - MARGIN.bottom) / NAME_HEIGHT));
    if (tipsShown[node] >= rows) return showClade(node);
    let ancestor = node;
    while (ancestor > 0 && tipsShown[ancestor] < rows) ancestor = parent[ancestor];
    const { left, right } = extent(ancestor), { top, bottom } = extent(node);
    show((top + bottom - rows) / 2, (top + bottom + rows) / 2, left, right);
  }

  // Drawing

  function draw() {
    scheduled = null;
    const ratio = devicePixelRatio, { clientWidth, clientHeight } = canvas;
    [canvas.width, canvas.height] = [Math.round(clientWidth * ratio), Math.round(clientHeight * ratio)];
    plot = {
      ratio,
      width: clientWidth - MARGIN.left - Math.min(230, clientWidth * 0.35),
      height: clientHeight - MARGIN.top - MARGIN.bottom,
    };
    paintBranches();
    context.scale(ratio, ratio);
    context.textBaseline = "middle";
    drawNames();
    drawRing();
    drawAxis();
    canvas.dataset.rows = Math.round(view.bottom - view.top);
  }

  // Filling pixels directly is many times quicker than stroking paths, and `owner` tells what is under the pointer.
  function paintBranches() {
    const { ratio } = plot, stride = canvas.width;
    const image = context.createImageData(stride, canvas.height), pixels = new Uint32Array(image.data.buffer);
    const thickness = Math.round(ratio * clamp(plot.height / (view.bottom - view.top) / 2.5, 1, 3));
    const [minX, maxX] = [ratio * 4, ratio * (MARGIN.left + plot.width) + thickness].map(Math.round);
    const [minY, maxY] = [ratio * MARGIN.top, ratio * (MARGIN.top + plot.height)].map(Math.round);
    const snap = (value) => Math.round(value * ratio - thickness / 2);
    owner = new Int32Array(pixels.length);

    function fill(node, x0, x1, y0, y1) {
      const left = Math.max(x0, minX), right = Math.min(x1 + thickness, maxX);
      const colour = pixelColours[column ? column.code[node] + 1 : 0];
      for (let y = Math.max(y0, minY); left < right && y < Math.min(y1 + thickness, maxY); y++) {
        pixels.fill(colour, y * stride + left, y * stride + right);
        owner.fill(node, y * stride + left, y * stride + right);
      }
    }

    for (const node of paintOrder) {
      const x = snap(xOf(depth[parent[node]])), y = snap(yOf(row[node])), fork = snap(yOf(row[parent[node]]));
      fill(node, x, x, Math.min(y, fork), Math.max(y, fork));
      fill(node, x, snap(xOf(depth[node])), y, y);
    }
    context.putImageData(image, 0, 0);
  }

  function drawNames() {
    const step = Math.ceil((NAME_HEIGHT * (view.bottom - view.top)) / plot.height), edge = MARGIN.left + plot.width;
    const found = tipsShown[selected] === 1 && tips[row[selected]], visible = (tip) => row[tip] >= view.top && row[tip] <= view.bottom;
    const clade = selected ? extent(selected) : {};
    // Where not every name fits, a few serve as landmarks.
    const spacing = step > 1 ? 2 * step : 1;
    named = tips.filter((tip, place) => place % spacing === 0 && !(Math.abs(place - row[found]) < step));
    named = [...named, found].filter(visible);
    context.strokeStyle = "#bbb";
    context.setLineDash([1, 3]);
    for (const tip of named) {
      const y = yOf(row[tip]), x = clamp(xOf(depth[tip]), MARGIN.left, edge);
      context.fillStyle = "#F0E442";
      if (tip === found || (row[tip] > clade.top && row[tip] < clade.bottom)) context.fillRect(edge + 5, y - 6, canvas.clientWidth, 13);
      context.font = `italic ${tip === found ? "bold " : ""}12px system-ui, sans-serif`;
      context.fillStyle = step > 1 && tip !== found ? "#666" : "#222";
      context.fillText(tree.name[tip], edge + 8, y, canvas.clientWidth - edge - 12);
      line(x + 2, y, edge + 5, y);
    }
    context.setLineDash([]);
  }

  // The middle of a branch, or of the part of it that is in view.
  function placeOf(node) {
    const [from, to] = [depth[Math.max(parent[node], 0)], depth[node]].map((value) => clamp(value, view.left, view.right));
    return [xOf((from + to) / 2), yOf(row[node])];
  }

  function drawRing() {
    if (!(row[selected] >= view.top && row[selected] <= view.bottom)) return;
    Object.assign(context, { strokeStyle: "#000", lineWidth: 2 });
    context.beginPath();
    context.arc(...placeOf(selected), 8, 0, 2 * Math.PI);
    context.stroke();
    context.lineWidth = 1;
  }

  function drawAxis() {
    const y = MARGIN.top + plot.height + 4.5;
    const ends = [view.left, view.right].map((value) => time[0] + direction * value);
    const rough = (view.right - view.left) / Math.max(2, plot.width / 130), power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    Object.assign(context, { font: "12px system-ui, sans-serif", textAlign: "center", fillStyle: "#222", strokeStyle: "#222" });
    line(MARGIN.left, y, MARGIN.left + plot.width, y);
    for (let count = Math.ceil(Math.min(...ends) / step - 1e-6); count <= Math.max(...ends) / step + 1e-6; count++) {
      const x = xOf(direction * (count * step - time[0]));
      line(x, y, x, y + 4);
      context.fillText(Number((count * step).toPrecision(10)), x, y + 13);
    }
    context.fillText(tree.axis, MARGIN.left + plot.width / 2, y + 28);
  }

  function line(x0, y0, x1, y1) {
    context.beginPath();
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    context.stroke();
  }

  function colourBy(number) {
    column = tree.columns[number];
    element("column").selectedIndex = number;
    const bytes = (hex) => [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16)).concat(255);
    pixelColours = new Uint32Array(Uint8Array.from([tree.missing, ...(column?.colours ?? [])].flatMap(bytes)).buffer);
    element("key").replaceChildren(...(column ? keyParts() : []));
  }

  function keyParts() {
    const text = (words) => make("span", {}, words);
    const swatch = (background, className = "") => make("i", { className, style: `background: ${background}` });
    const parts = [make("b", {}, column.title)];
    parts.push(...column.groups.flatMap((name, group) => [swatch(column.colours[group]), text(name)]));
    if (column.limits) {
      const [low, high] = column.limits.map((limit, end) => text((column.clipped[end] ? "≤≥"[end] + " " : "") + limit));
      parts.push(low, swatch(`linear-gradient(to right, ${column.colours})`, "ramp"), high);
      if (column.log) parts.push(text("(log scale)"));
    }
    if (column.code.includes(-1, 1)) parts.push(swatch(tree.missing), text("no value"));
    return parts;
  }

  // Pointing and searching

  function nameAt(y) {
    const distance = (tip) => Math.abs(yOf(row[tip]) - y);
    const nearest = named.reduce((best, tip) => (distance(tip) < distance(best) ? tip : best), named[0]);
    return distance(nearest) <= NAME_HEIGHT ? nearest : 0;
  }

  // The nearest name or painted branch, or 0 (the root, which has no branch) if none is within reach.
  function branchAt({ offsetX, offsetY }) {
    if (offsetX > MARGIN.left + plot.width + POINTER_REACH) return nameAt(offsetY);
    const [x, y, reach] = [offsetX, offsetY, POINTER_REACH].map((value) => Math.floor(value * plot.ratio));
    let best = 0, nearest = Infinity;
    for (let dy = -reach; dy <= reach; dy++) {
      for (let dx = -reach; dx <= reach; dx++) {
        const node = owner[(y + dy) * canvas.width + x + dx];
        if (node && dx * dx + dy * dy < nearest) [best, nearest] = [node, dx * dx + dy * dy];
      }
    }
    return best;
  }

  const valuesOf = (node) => tree.columns.map(({ name, text }) => `${name}: ${text[node] || "no value"}`);

  function showValues(node, x, y) {
    tooltip.hidden = false;
    tooltip.textContent = [tree.name[node], ...valuesOf(node), `branch length: ${tree.length[node]}`].join("\n");
    tooltip.style.left = `${Math.max(0, x < canvas.clientWidth / 2 ? x + 14 : x - 14 - tooltip.offsetWidth)}px`;
    const floor = Math.min(canvas.clientHeight, innerHeight - canvas.getBoundingClientRect().top);
    tooltip.style.top = `${Math.max(0, Math.min(y + 14, floor - tooltip.offsetHeight))}px`;
  }

  function point(event) {
    const node = branchAt(event);
    tooltip.hidden = true;
    canvas.style.cursor = node ? "pointer" : "";
    if (node) showValues(node, event.offsetX, event.offsetY);
  }

  function select(node, remark = "") {
    selected = node;
    element("found").textContent = node === undefined ? remark : `${tree.name[node]}${remark}. ${valuesOf(node).join(", ")}`;
    move(0, 0);
  }

  // Species come first. A clade's name holds two of its species, so clades count only if no species matches.
  function search(query) {
    const among = (list) => list.filter((node) => query && searchable[node].includes(query));
    const labelled = [...parent.keys()].filter((node) => searchable[node].endsWith(`(${query})`));
    const found = among(tips), exact = found.filter((tip) => searchable[tip] === query);
    matches = [...new Set([...exact, ...labelled, ...(found.length ? found : among([...parent.keys()]))])];
    if (matches.length) showMatch(0);
    else select(undefined, query ? "No species shown here matches." : "");
  }

  function showMatch(number) {
    if (!matches.length) return;
    match = (number + matches.length) % matches.length;
    reveal(matches[match], matches.length > 1 ? ` (${match + 1} of ${matches.length} matches; Enter for the next)` : "");
  }

  // The arrow keys go from species to species, towards the root, and back towards the tips.
  function walk(key) {
    const from = selected ?? tips[Math.ceil(view.top)];
    const tip = (place) => tips[clamp(place, 0, tips.length - 1)];
    const next = {
      ArrowUp: tip(Math.ceil(row[from]) - 1),
      ArrowDown: tip(Math.floor(row[from]) + 1),
      ArrowLeft: Math.max(parent[from], 0),
      ArrowRight: parent[from + 1] === from ? from + 1 : from,
    };
    select(selected === undefined ? from : next[key]);
    const rows = clamp(0, row[selected] + 0.5 - view.bottom, row[selected] - 0.5 - view.top);
    const left = Math.min(view.left, depth[Math.max(parent[selected], 0)]);
    show(view.top + rows, view.bottom + rows, left, Math.max(view.right, depth[selected]));
    const [x, y] = placeOf(selected), onScreen = canvas.getBoundingClientRect().top + y;
    scrollBy(0, onScreen - clamp(onScreen, 30, innerHeight - 30));
    showValues(selected, x, y);
  }

  // Back must find the tree as it was left. Browsers restore the menu, but know nothing of the canvas.
  function remember() {
    const state = { column: element("column").selectedIndex, query: element("search").value, height: canvas.style.height };
    history.replaceState({ ...state, view, selected, matches, match }, "");
  }

  function restore(state) {
    canvas.style.height = state?.height ?? `${fullHeight}px`;
    element("search").value = state?.query ?? "";
    [matches, match] = [state?.matches ?? [], state?.match ?? 0];
    colourBy(state?.column ?? 0);
    if (state) show(state.view.top, state.view.bottom, state.view.left, state.view.right);
    else showAll();
    draw();
    select(state?.selected);
  }

  // Events

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    drag = { x: event.clientX, y: event.clientY, moved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return point(event);
    const dx = event.clientX - drag.x, dy = event.clientY - drag.y;
    if (!drag.moved && Math.hypot(dx, dy) <= DRAG_START) return;
    drag = { x: event.clientX, y: event.clientY, moved: true };
    const unused = move(dx, dy);
    // At the end of the tree, a finger goes on to scroll the page.
    if (event.pointerType === "touch" && canvas.style.touchAction !== "auto") scrollBy(0, -unused);
  };
  canvas.onpointerup = (event) => {
    const tapped = drag && !drag.moved, clicked = tapped && branchAt(event);
    drag = null;
    // A finger cannot hover, so a tap shows the values instead.
    if (tapped && event.pointerType === "touch") point(event);
    else if (clicked) zoomTo(clicked);
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onmouseleave = canvas.onblur = () => (tooltip.hidden = true);
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), clamp((event.offsetY - MARGIN.top) / plot.height, 0, 1));
  };
  canvas.onkeydown = (event) => {
    if (event.key === "Enter" && selected !== undefined) zoomTo(selected);
    const step = { ArrowUp: [0, 60], ArrowDown: [0, -60], ArrowLeft: [60, 0], ArrowRight: [-60, 0] }[event.key];
    // Alt or ⌘ with an arrow is the browser's Back.
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (event.shiftKey) move(...step);
    else walk(event.key);
  };
  element("zoom-in").onclick = () => zoom(0.5);
  element("zoom-out").onclick = () => zoom(2);
  element("reset").onclick = () => {
    canvas.style.height = `${fullHeight}px`;
    showAll();
  };
  element("search").oninput = (event) => search(plain(event.target.value));
  element("search").onkeydown = (event) => {
    if (event.key === "Enter") showMatch(match + (event.shiftKey ? -1 : 1));
  };
  element("column").append(...tree.columns.map(({ name }) => new Option(name)));
  element("column").onchange = (event) => {
    colourBy(event.target.selectedIndex);
    move(0, 0);
    remember();
  };
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (link) remember();
    if (!link?.matches(".node")) return;
    // A new entry in the history lets Back return to the row.
    event.preventDefault();
    history.pushState(null, "", link.href);
    reveal(nodes.get(link.textContent));
    canvas.focus({ preventScroll: true });
    remember();
  });
  // A link to a section makes a new entry in the history.
  addEventListener("hashchange", remember);
  addEventListener("popstate", ({ state }) => state && restore(state));

  restore(history.state);
  new ResizeObserver(draw).observe(canvas);
  return nodes;
}
