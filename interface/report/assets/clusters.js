// Keeps the list, the map and the cards to the view. Every control changes the view through `go`.

const thumbnails = new Map(data.thumbnails);
const pictures = { sourceOf: (row) => thumbnails.get(row) };
const picturesFirst = byId("order").querySelector("[value=pictured]") !== null;
const state = { terms: [], map: 0, searched: everyRow, matching: everyRow, listed: everyRow, allCards: false };

const map = new PointMap(byId("map"), data.views[0].points);
const list = new PagedList(byId("rows"), (row) => [picture(row), element("div", {}, rowText(data.item[row], state.terms), detail(row), rowLinks(row))]);

function picture(row) {
  const src = pictures.sourceOf(row);
  return src && element("img", { src, alt: "" });
}

function detail(row) {
  const level = shownLevel();
  const group = level.codes[row];
  const told = columns.others.filter((column) => column.key === "label" || (column.column !== undefined && column === colouredBy()));
  return element(
    "p",
    { class: "detail" },
    dot(level.colours[group]),
    element("bdi", {}, group < 0 ? ["Unassigned", data.reasons[row]].filter(Boolean).join(": ") : level.names[group]),
    ...told.map((column) => column.names[column.codes[row]] && element("span", {}, `· ${column.column ?? "true label"}: `, element("bdi", {}, column.names[column.codes[row]]))),
  );
}

function rowLinks(row) {
  const assigned = data.cluster[row] >= 0;
  // Beside a row's neighbours, its confidence would be taken for their likeness.
  const facts = [!data.images && rowLabel(row), assigned && shownLevel() === columns.own && !view.like && percent(data.confidence[row])];
  const copies = copyCounts.get(originalOf(row));
  const words = !isCopy(row) ? `Has ${counted(copies ?? 0, "copy", "copies")}` : data.images ? "A copy" : `Copy of ${data.noun} ${number(originalOf(row) + 1)}`;
  const showing = (changes) => () => go({ ...noFilters(), order: null, row: data.row[row] + 1, ...changes });
  return element(
    "p",
    { class: "detail links" },
    element("span", {}, facts.filter(Boolean).join(" · ")),
    copies && element("button", { type: "button", class: "link copy", click: showing({ copies: originalOf(row) + 1 }) }, words),
    assigned && element("button", { type: "button", class: "link like", click: showing({ like: data.row[row] + 1 }) }, "More like this"),
  );
}

/** Changes the view and shows it. If a new filter leaves the map looking at nothing, the map follows. */
function go(changes, method = "pushState") {
  const before = JSON.stringify(filtersInForce());
  alterView(changes, method);
  state.allCards = false;
  show();
  if (map.picked !== null && "row" in changes) map.reveal([map.picked]);
  else if (before !== JSON.stringify(filtersInForce()) && (!view["in-view"] || shownLevel().key in changes)) map.reveal(state.matching);
}

function show() {
  state.terms = searchTerms({ value: view.q ?? "" });
  state.searched = searchedRows(state.terms);
  state.matching = passing(state.searched);
  showMap();
  showControls();
  showRows();
  showLegend();
  showNamed();
  showCards();
}

function showRows() {
  const key = {
    input: () => 0,
    pictured: (row) => (thumbnails.has(row) || row === map.picked ? 0 : 1),
    sure: (row) => -data.confidence[row],
    unsure: (row) => (data.cluster[row] < 0 ? 2 : data.confidence[row]),
  }[byId("order").value];
  state.listed = state.matching.filter((row) => !view["in-view"] || map.inView(row)).sort((first, second) => key(first) - key(second));
  const all = counted(everyRow.length, data.noun) + (everyRow.length < data.total ? " sampled" : "");
  showChips(byId("filters"), state.listed.length < everyRow.length ? `${number(state.listed.length)} of ${all}` : all);
  list.show(state.listed, map.picked);
}

function showMap() {
  map.active = new Uint8Array(everyRow.length);
  for (const row of state.matching) map.active[row] = 1;
  map.picked = map.active[rowAt("row")] ? rowAt("row") : null;
  const wanted = view.before ? data.views.length - 1 : 0;
  if (wanted !== state.map) map.slideTo(data.views[(state.map = wanted)].points);

  const column = colouredBy();
  map.colourOf = (row) => colourIn(column, column.codes[row]);
  const named = column.anchors ? column : shownLevel();
  const [hits, anchors] = [tally(named, state.matching), named.anchors[state.map]];
  const shown = range(hits.length).filter((code) => hits[code]).sort((first, second) => hits[second] - hits[first]);
  map.labels = shown.map((code) => ({ text: named.names[code], x: anchors[2 * code], y: anchors[2 * code + 1], strong: true }));
  const [x, y, zoom] = (view.at ?? "").split("_").map(Number);
  if (view.at !== mapPlace()) [x, y, zoom].every(Number.isFinite) ? map.moveTo(x, y, clamp(zoom, 1, MAX_ZOOM)) : map.reset();
  map.redraw();
}

function mapPlace() {
  const { x, y, zoom } = map.view;
  return zoom === 1 && x === MAP_UNITS / 2 && y === x ? undefined : [Math.round(x), Math.round(y), zoom.toFixed(2)].join("_");
}

/** Lists a point's cluster. The page stays where it is, under the finger that tapped. */
function pick(row) {
  const level = shownLevel();
  if (row === null) return go({ [level.key]: null, row: null });
  // A faded point is one that the filters leave out; it cannot be listed until they are lifted.
  const lifted = passing(state.searched, level).includes(row) ? {} : noFilters();
  const among = (likedRow() !== null || view.copies) && map.isActive(row);
  go({ ...lifted, ...(among ? {} : choosing(level, level.codes[row])), row: data.row[row] + 1 });
}

function scrollToRows(block) {
  list.list.focus({ preventScroll: true });
  // Where the list lies under the map, both do not fit the screen.
  const panel = byId("explore");
  (panel.offsetHeight < 1.25 * innerHeight ? panel : block).scrollIntoView();
}

function visitGroup(column, group, keepFilters = false) {
  go({ ...(keepFilters ? {} : noFilters()), level: levelKey(column), ...choosing(column, group) });
  scrollToRows(byId("filters"));
}

function visitRow(row) {
  go({ ...noFilters(), [shownLevel().key]: shownLevel().codes[row], row: data.row[row] + 1 });
  scrollToRows(byId("filters"));
}

/** A trend has no value to filter by, so its rows are coloured by their dates. */
function visitFinding({ group, column, value }) {
  const facet = columns.facets.find((each) => each.column === column);
  const code = value === "" ? -1 : facet.names.indexOf(value);
  const broad = group - columns.own.names.length; // The broad groups are numbered on from the clusters.
  const chosen = broad < 0 ? { level: null, cluster: group } : { level: "broader1", broader1: broad };
  go({ ...noFilters(), ...chosen, colour: facet.key, [facet.key]: code < 0 ? null : code });
  scrollToRows(byId("map"));
}

function download() {
  const level = shownLevel();
  const named = (column, prefix) => [
    [`${prefix}cluster`, (row) => column.codes[row]],
    [`${prefix}cluster_name`, (row) => column.names[column.codes[row]] ?? ""],
  ];
  const fields = [
    !data.images && [data.noun, (row) => data.row[row] + 1],
    [data.images ? "path" : "text", (row) => data.item[row]],
    data.truth && ["true_label", (row) => data.truth.names[data.truth.codes[row]]],
    ...(level === columns.own ? [] : named(level, `${level.level.toLowerCase().replaceAll(" ", "_")}_`)),
    ...named(columns.own, ""),
    ["confidence", (row) => (data.cluster[row] < 0 ? "" : data.confidence[row])],
    ...columns.facets.map(({ column, names, codes }) => [column, (row) => names[codes[row]] ?? ""]),
    data.copyOf && ["duplicate_of", (row) => (!isCopy(row) ? "" : data.images ? (pathsByRow.get(originalOf(row)) ?? originalOf(row) + 1) : originalOf(row) + 1)],
    Object.keys(data.reasons).length && ["reason", (row) => data.reasons[row] ?? ""],
  ].filter(Boolean);
  const pathsByRow = new Map(data.images ? everyRow.map((row) => [data.row[row], data.item[row]]) : []);
  downloadCsv("rows.csv", fields.map(([name]) => name), state.listed.map((row) => fields.map(([, cell]) => cell(row))));
}

controlMap(byId("map"), map, {
  describe: (row) => [picture(row), element("p", { dir: "auto" }, shorten(data.item[row], 160)), detail(row)],
  pick,
});
let placeTimer = 0;
map.onMove = () => {
  if (mapPlace()) view.at = mapPlace();
  else delete view.at;
  // Browsers limit how often the address may change.
  clearTimeout(placeTimer);
  placeTimer = setTimeout(writeAddress, 200, "replaceState");
  if (view["in-view"]) showRows();
};

// A search is one step in the history, however many keys it takes.
byId("search").addEventListener("input", ({ target }) => go({ q: target.value }, view.q ? "replaceState" : "pushState"));
byId("cluster").addEventListener("change", ({ target }) => go(choosing(shownLevel(), target.value === "" ? null : Number(target.value))));
for (const id of ["colour", "order", "copies"]) byId(id)?.addEventListener("change", ({ target }) => go({ [id]: target.value }));
byId("in-view").addEventListener("change", ({ target }) => go({ "in-view": target.checked && 1 }));
byId("download").addEventListener("click", download);
byId("more-filters").addEventListener("click", ({ target }) => {
  byId("filter-bar").hidden = !byId("filter-bar").hidden;
  target.setAttribute("aria-expanded", !byId("filter-bar").hidden);
});
byId("all-cards").addEventListener("click", () => {
  state.allCards = true;
  showCards();
  byId("cards").children[CARDS_AT_FIRST].querySelector("button").focus();
});
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches(".show-finding")) visitFinding(button.dataset);
  if (button?.matches("[data-view]")) go({ before: button.dataset.view === "1" && 1 });
  if (!button?.matches("#list-copies")) return;
  go({ ...noFilters(), copies: "only" });
  scrollToRows(byId("filters"));
});
addEventListener("popstate", () => {
  clearTimeout(placeTimer);
  readAddress();
  show();
});

for (const [row, src] of thumbnails) map.pictures.set(row, element("img", { src, load: () => map.redraw() }));
readAddress();
buildControls();
show();
