const CARDS_AT_FIRST = 12;
const CONFIDENCE_COLOURS = ["#c8402f", "#dd6b35", "#e3a03c", "#b3b36b", "#62a8a8", "#3d7dd8"];
const CONFIDENCE_BANDS = { any: [0, 2], high: [0.8, 2], middle: [0.5, 0.8], low: [0, 0.5] };

const everyRow = range(data.item.length);
const thumbnails = new Map(data.thumbnails);
const pictures = { sourceOf: (row) => thumbnails.get(row) };
const nameOf = (row) => data.names[data.cluster[row]] ?? "";
const truthOf = (row) => data.labels[data.truth[row]];
const matches = searcher((row) => data.item[row]);
const allCards = () => [...document.querySelectorAll("[data-card]")];
const state = { terms: [], view: data.views[0], matching: everyRow, listed: everyRow, allCards: false };

const map = new PointMap(byId("map"), state.view.points);
const list = new PagedList(byId("rows"), (row) => [picture(row), element("div", {}, rowText(data.item[row], state.terms), detail(row))]);

function picture(row) {
  const src = pictures.sourceOf(row);
  return src && element("img", { src, alt: "" });
}

function detail(row) {
  const cluster = data.cluster[row];
  const place = data.images ? "" : `row ${number(data.row[row] + 1)}`;
  return element(
    "p",
    { class: "detail" },
    dot(data.colours[cluster]),
    element("bdi", {}, cluster < 0 ? ["Unassigned", data.reasons[row]].filter(Boolean).join(": ") : nameOf(row)),
    data.truth && truthOf(row) && element("span", {}, "· true label: ", element("bdi", {}, truthOf(row))),
    element("span", { class: "end" }, [place, cluster >= 0 && percent(data.confidence[row])].filter(Boolean).join(" · ")),
  );
}

/** Applies the search and the filters to the map, the list and the cards. */
function filter() {
  const chosen = byId("cluster").value;
  const band = byId("confidence").value;
  const [low, high] = CONFIDENCE_BANDS[band];
  state.terms = searchTerms(byId("search"));
  state.matching = everyRow.filter(
    (row) =>
      (chosen === "" || data.cluster[row] === Number(chosen)) &&
      (band === "any" || (data.cluster[row] >= 0 && data.confidence[row] >= low && data.confidence[row] < high)) &&
      matches(row, state.terms),
  );
  map.active = new Uint8Array(everyRow.length);
  for (const row of state.matching) map.active[row] = 1;
  if (!map.active[map.picked]) map.picked = null;
  for (const radio of byId("legend").querySelectorAll("input")) radio.checked = radio.value === chosen;
  showRows();
  showMap();
  showCards();
}

function showRows() {
  const key = {
    input: () => 0,
    pictured: (row) => (thumbnails.has(row) ? 0 : 1),
    sure: (row) => -data.confidence[row],
    unsure: (row) => data.confidence[row],
  }[byId("order").value];
  const inView = byId("in-view").checked;
  state.listed = state.matching.filter((row) => !inView || map.inView(row)).sort((first, second) => key(first) - key(second));
  list.show(state.listed, map.picked);
}

/** The clusters that hold matching rows, those with most first. */
function matchingClusters() {
  const hits = data.names.map(() => 0);
  for (const row of state.matching) if (data.cluster[row] >= 0) hits[data.cluster[row]] += 1;
  return range(hits.length).filter((cluster) => hits[cluster]).sort((first, second) => hits[second] - hits[first]);
}

function showMap() {
  const mode = byId("colour").value;
  const steps = CONFIDENCE_COLOURS.length;
  map.colourOf = {
    cluster: (row) => data.colours[data.cluster[row]],
    confidence: (row) => CONFIDENCE_COLOURS[Math.min(steps - 1, Math.floor(steps * data.confidence[row]))],
    truth: (row) => data.labelColours[data.truth[row]],
  }[mode];
  byId("scale").hidden = mode !== "confidence";
  const [names, anchors, shown] =
    mode === "truth"
      ? [data.labels, state.view.labelAnchors, [...new Set(state.matching.map((row) => data.truth[row]))]]
      : [data.names, state.view.anchors, matchingClusters()];
  map.labels = shown.map((id) => ({ text: names[id], x: anchors[2 * id], y: anchors[2 * id + 1], strong: true }));
  map.redraw();
}

function showCards() {
  const cards = allCards();
  const filtered = state.matching.length < everyRow.length;
  const matching = new Set(matchingClusters());
  const wanted = cards.filter((card) => !filtered || matching.has(Number(card.dataset.card)));
  const shown = new Set(state.allCards ? cards : wanted.slice(0, CARDS_AT_FIRST));
  for (const card of cards) card.hidden = !shown.has(card);
  byId("all-cards").hidden = shown.size === cards.length;
  byId("all-cards").textContent = `Show all ${number(cards.length)} clusters`;
}

function showCardPictures() {
  for (const image of document.querySelectorAll("[data-thumbnail]")) {
    const row = Number(image.dataset.thumbnail);
    const src = pictures.sourceOf(row);
    if (src) Object.assign(image, { src, title: data.item[row] });
  }
}

function choose(cluster) {
  byId("cluster").value = cluster;
  state.allCards = false;
  filter();
}

function clearFilters() {
  byId("search").value = "";
  byId("confidence").value = "any";
  byId("in-view").checked = false;
}

function pick(row) {
  // A faded point is one that the filters leave out; it cannot be listed until they are lifted.
  if (row !== null && !map.isActive(row)) clearFilters();
  map.picked = row;
  choose(row === null ? "" : data.cluster[row]);
  if (row !== null) byId("rows").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

function download() {
  const columns = [
    !data.images && ["row", (row) => data.row[row] + 1],
    [data.images ? "path" : "text", (row) => data.item[row]],
    data.truth && ["true_label", truthOf],
    ["cluster", (row) => data.cluster[row]],
    ["cluster_name", nameOf],
    ["confidence", (row) => (data.cluster[row] < 0 ? "" : data.confidence[row])],
    Object.keys(data.reasons).length && ["reason", (row) => data.reasons[row] ?? ""],
  ].filter(Boolean);
  const rows = state.listed.map((row) => columns.map(([, cell]) => cell(row)));
  downloadCsv("rows.csv", columns.map(([name]) => name), rows);
}

controlMap(byId("map"), map, {
  describe: (row) => [picture(row), element("p", { dir: "auto" }, shorten(data.item[row], 160)), detail(row)],
  pick,
});
map.onMove = () => byId("in-view").checked && showRows();

byId("search").addEventListener("input", filter);
byId("confidence").addEventListener("change", filter);
byId("cluster").addEventListener("change", (event) => choose(event.target.value));
byId("order").addEventListener("change", showRows);
byId("in-view").addEventListener("change", showRows);
byId("colour").addEventListener("change", showMap);
byId("download").addEventListener("click", download);
byId("clear").addEventListener("click", () => {
  clearFilters();
  map.reset();
  pick(null);
});
byId("all-cards").addEventListener("click", () => {
  const next = allCards().find((card) => card.hidden);
  state.allCards = true;
  showCards();
  next.querySelector("button").focus();
});
byId("legend").addEventListener("click", ({ target }) => {
  if (target.matches("input")) choose(byId("cluster").value === target.value ? "" : target.value);
});
byId("cards").addEventListener("click", ({ target }) => {
  if (!target.matches("button[data-cluster]")) return;
  clearFilters();
  choose(target.dataset.cluster);
  list.list.focus({ preventScroll: true });
  byId("rows").scrollIntoView({ block: "center" });
});
const viewButtons = document.querySelectorAll("[data-view]");
for (const button of viewButtons) {
  button.addEventListener("click", () => {
    for (const other of viewButtons) other.setAttribute("aria-pressed", other === button);
    state.view = data.views[button.dataset.view];
    showMap();
    map.slideTo(state.view.points);
  });
}

byId("scale").querySelector("i").style.background = `linear-gradient(to right, ${CONFIDENCE_COLOURS})`;
showCardPictures();
for (const [row, src] of thumbnails) map.pictures.set(row, element("img", { src, load: () => map.redraw() }));
filter();
