const NODES_AT_A_TIME = 300;

const { nodes } = data;
const roots = [];
for (const [id, node] of nodes.entries()) {
  const parent = nodes[node.parent];
  Object.assign(node, { id, children: [], lineage: [...(parent?.lineage ?? []), id], colour: data.colours[data.group[id]] });
  (parent?.children ?? roots).push(node);
}
const pathOf = (id, separator = " › ") => nodes[id].lineage.map((step) => nodes[step].name).join(separator);
const written = (ids) => ids.map((id) => pathOf(id, " > ")).join(" | ");
const isRight = (row) => String(data.truth[row]) === String(data.predicted[row]);
const nodeMatches = searcher((id) => pathOf(id));
const rowMatches = searcher((row) => data.text[row]);
const branches = nodes.filter((node) => node.children.length);
const treeColumns = [...document.querySelectorAll("#tree [data-column]")].map((heading) => heading.dataset.column);
const largest = Math.max(1, ...roots.map((node) => node.rows ?? 0));

const state = {
  open: new Set(nodes.length <= 60 ? branches : roots.length <= 12 ? roots : []),
  limit: NODES_AT_A_TIME,
  node: null, // The chosen category,
  pair: null, // or the chosen confusion.
  terms: [],
  listed: [],
};

const ORDERS = {
  support: (first, second) => (second.rows ?? 0) - (first.rows ?? 0) || second.support - first.support,
  name: (first, second) => first.name.localeCompare(second.name),
  f1: (first, second) => first.f1[0] - second.f1[0] || first.f1[2] - second.f1[2] || second.heldOut - first.heldOut,
};
const isFlat = () => byId("order").value === "f1";
const span = ([, low, high]) => `${Math.round(100 * low)}–${percent(high)}`;

/** The nodes that a search finds, with their ancestors; null when there is no search. */
function foundNodes() {
  const terms = searchTerms(byId("find"));
  return terms.length ? new Set(nodes.flatMap((node) => (nodeMatches(node.id, terms) ? node.lineage : []))) : null;
}

/** The open branches in order; or by F1, every scored category in one list, wherever it hangs. */
function visibleNodes() {
  if (isFlat()) {
    const terms = searchTerms(byId("find"));
    return nodes.filter((node) => node.f1 && nodeMatches(node.id, terms)).sort(ORDERS.f1);
  }
  const found = foundNodes();
  const visible = [];
  const visit = (siblings) => {
    for (const node of siblings.filter(({ id }) => !found || found.has(id)).sort(ORDERS[byId("order").value])) {
      visible.push(node);
      if (state.open.has(node)) visit(node.children);
    }
  };
  visit(roots);
  return visible;
}

function showTree() {
  const visible = visibleNodes();
  state.limit = Math.max(state.limit, visible.indexOf(state.node) + 1);
  const body = byId("tree").querySelector("tbody");
  const focused = body.contains(document.activeElement) && document.activeElement.id;
  const terms = searchTerms(byId("find"));
  body.replaceChildren(...visible.slice(0, state.limit).map((node) => treeRow(node, terms)));
  if (!visible.length) body.append(element("tr", {}, element("td", { colspan: 1 + treeColumns.length, class: "muted" }, "Nothing matches")));
  if (focused) byId(focused)?.focus({ preventScroll: true });
  byId("more-nodes").hidden = visible.length <= state.limit;
  byId("more-nodes").textContent = `Show more (${number(visible.length - state.limit)} left)`;
  byId("expand").hidden = isFlat() || !branches.length;
  byId("expand").textContent = state.open.size ? "Collapse all" : "Expand all";
}

function treeRow(node, terms) {
  const click = () => {
    if (!state.open.delete(node)) state.open.add(node);
    showTree();
  };
  const toggle = node.children.length
    ? element("button", { id: `toggle-${node.id}`, type: "button", class: "toggle", "aria-expanded": String(state.open.has(node)), "aria-label": `Beneath ${node.name}`, click })
    : element("span", { class: "toggle" });
  const name = link("", () => select({ node: state.node === node ? null : node }));
  name.id = `node-${node.id}`;
  if (isFlat() && node.parent >= 0) name.append(element("span", { class: "muted" }, ...highlighted(`${pathOf(node.parent)} › `, terms)));
  name.append(...highlighted(node.name, terms));
  const depth = node.lineage.length - 1;
  const metered = (share, text) => [element("i", { class: "meter", style: `--share:${100 * share}%` }), element("span", {}, text)];
  const cell = (column) => {
    if (column === "f1") return element("td", { class: "number" }, ...(node.f1 ? [...metered(node.f1[0], percent(node.f1[0])), " ", element("small", { class: "muted" }, span(node.f1))] : [element("small", { class: "muted" }, `needs ${data.leastRows - node.scored} more`)]));
    const count = number(node[column] ?? 0);
    return element("td", { class: `number ${column}` }, ...(column === "rows" && !data.text.length ? metered(node.rows / largest, count) : [count]));
  };
  const heading = isFlat()
    ? element("div", { class: "node", style: "--depth:0" }, dot(node.colour), name)
    : element("div", { class: depth ? "node" : "node top", style: `--depth:${depth}` }, toggle, !depth && dot(node.colour), name);
  return element("tr", { "aria-current": node === state.node }, element("td", {}, heading), ...treeColumns.map(cell));
}

function answer(heading, text, tone = false, end = "") {
  const parts = [element("span", {}, heading), element("bdi", { class: tone }, text || "nothing"), end && element("span", { class: "end" }, end)];
  return element("p", { class: "detail answer" }, ...parts);
}

const list = new PagedList(byId("rows"), (row) => {
  const [truth, predicted] = [data.truth, data.predicted].map((column) => column[row].map((id) => pathOf(id)).join(" | "));
  const confidence = percent(data.confidence[row]);
  const answers = isRight(row)
    ? [answer("Right", predicted, "right", confidence)]
    : [answer("Labelled", truth), answer("Predicted", predicted, "wrong", confidence)];
  return [element("div", {}, rowText(data.text[row], state.terms), ...answers)];
});

function isSelected(row) {
  const [truth, predicted] = [data.truth[row], data.predicted[row]];
  if (state.pair) {
    const [missed, given] = state.pair;
    return truth.includes(missed) && !predicted.includes(missed) && predicted.includes(given) && !truth.includes(given);
  }
  return !state.node || [...truth, ...predicted].some((id) => nodes[id].lineage.includes(state.node.id));
}

function showRows() {
  const onlyMistakes = byId("mistakes").checked;
  state.terms = searchTerms(byId("search"));
  state.listed = range(data.text.length).filter((row) => isSelected(row) && !(onlyMistakes && isRight(row)) && rowMatches(row, state.terms));
  list.show(state.listed);
}

/** Lists the rows of a category or of a confused pair, or with neither, all of them. */
function select({ node = null, pair = null }) {
  Object.assign(state, { node, pair });
  const heading = node ? pathOf(node.id) : pair && pathOf(pair[0]);
  let note = pair && `predicted as ${pathOf(pair[1])}`;
  const scored = (name, score) => (score ? `${name} ${percent(score[0])} (${span(score)})` : `${name} –`);
  if (node) note = node.f1 ? `${scored("Precision", node.precision)} · ${scored("recall", node.recall)} · rows labelled or predicted here` : `Too few to score: it takes ${counted(data.leastRows - node.scored, `more ${data.noun}`)} labelled or predicted here.`;
  byId("selection").hidden = !node && !pair;
  byId("selection").replaceChildren(element("b", { dir: "auto" }, heading), element("p", { class: "detail" }, note));
  showTree();
  showRows();
}

/** Selects from elsewhere on the page, and takes the reader to the rows or, with `toTree`, to the category. */
function visit(selection, toTree = false) {
  byId("search").value = byId("find").value = "";
  byId("mistakes").checked = false;
  if (selection.node && !selection.node.f1 && isFlat()) byId("order").value = "support";
  for (const id of selection.node?.lineage.slice(0, -1) ?? []) state.open.add(nodes[id]);
  select(selection);
  byId("tree").querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  if (selection.node && (toTree || byId("held-out").hidden)) return byId(`node-${selection.node.id}`).focus({ preventScroll: true });
  byId("held-out").scrollIntoView({ block: "center" });
  list.list.focus({ preventScroll: true });
}

function setUpSuspects() {
  const matches = searcher((index) => Object.values(data.suspects[index]).join(" "));
  const suspects = new PagedList(byId("suspects"), ({ place, text, given, suggested }) => {
    const answers = [answer("Labelled", given, false, place), answer("Or is it", `${suggested}?`, "doubt")];
    return [element("div", {}, rowText(text, searchTerms(byId("search-suspects"))), ...answers)];
  });
  const show = () => {
    const terms = searchTerms(byId("search-suspects"));
    suspects.show(data.suspects.filter((_, index) => matches(index, terms)));
  };
  const columns = ["place", "text", "given", "suggested", "confidence"];
  byId("search-suspects").addEventListener("input", show);
  byId("download-suspects").addEventListener("click", () => {
    downloadCsv("mislabelled.csv", columns, suspects.entries.map((suspect) => columns.map((name) => suspect[name])));
  });
  show();
}

function setUpMap({ points, anchors }) {
  const map = new PointMap(byId("map"), points);
  const label = (text, places, index, strong) => ({ text, x: places[2 * index], y: places[2 * index + 1], strong });
  const others = nodes.filter((node) => node.parent >= 0).sort(ORDERS.support);
  map.colourOf = (id) => nodes[id].colour;
  map.labels = [...roots.map((node, group) => label(node.name, anchors, group, true)), ...others.map((node) => label(node.name, points, node.id, false))];
  controlMap(byId("map"), map, {
    describe: (id) => [element("p", { dir: "auto" }, pathOf(id)), element("p", { class: "detail" }, `Training rows: ${number(nodes[id].support)}`)],
    pick: (id) => id !== null && visit({ node: nodes[id] }),
  });
  return map;
}

byId("find").addEventListener("input", () => {
  const found = foundNodes();
  if (found) state.open = new Set(branches.filter((node) => found.has(node.id)));
  state.limit = NODES_AT_A_TIME;
  showTree();
});
byId("order").addEventListener("change", () => {
  showTree();
  byId("tree").scrollTop = 0;
});
byId("expand").addEventListener("click", () => {
  state.open = new Set(state.open.size ? [] : branches);
  showTree();
});
byId("more-nodes").addEventListener("click", () => {
  const first = state.limit;
  state.limit += NODES_AT_A_TIME;
  showTree();
  byId("tree").querySelectorAll("tbody .link")[first].focus();
});
byId("search").addEventListener("input", showRows);
byId("mistakes").addEventListener("change", showRows);
byId("clear").addEventListener("click", () => {
  byId("search").value = "";
  byId("mistakes").checked = false;
  select({});
});
byId("download").addEventListener("click", () => {
  const rows = state.listed.map((row) => [data.text[row], written(data.truth[row]), written(data.predicted[row]), data.confidence[row]]);
  downloadCsv("held-out.csv", ["text", "true_label", "label", "confidence"], rows);
});
byId("download-tree").addEventListener("click", () => {
  const sorted = (cell) => (treeColumns.includes("rows") ? [cell] : []);
  const scores = ["precision", "recall", "f1"];
  const cells = (node) => [...scores.map((name) => node[name]?.[0] ?? ""), ...sorted(node.rows), ...scores.flatMap((name) => node[name]?.slice(1) ?? ["", ""])];
  const header = ["category", "training_rows", "held_out_rows", ...scores, ...sorted("rows"), ...scores.flatMap((name) => [`${name}_low`, `${name}_high`])];
  downloadCsv("categories.csv", header, nodes.map((node) => [written([node.id]), node.support, node.heldOut ?? 0, ...cells(node)]));
});
for (const button of document.querySelectorAll("[data-truth]")) {
  button.addEventListener("click", () => visit({ pair: [Number(button.dataset.truth), Number(button.dataset.predicted)] }));
}
for (const button of document.querySelectorAll(".show-finding")) {
  button.addEventListener("click", () => visit({ node: nodes[data.nodeOfGroup[button.dataset.group]] }, true));
}

if (data.suspects.length) setUpSuspects();
const labelMap = data.view && setUpMap(data.view);
select({});
