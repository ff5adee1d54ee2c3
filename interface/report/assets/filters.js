// Finds the rows that pass the view's filters, and shows those filters.

const NAMES_OFFERED = 4;
const ENDS = { time: ["Earliest", "Latest"], number: ["Lowest", "Highest"] };
const textMatches = searcher((row) => data.item[row]);
const bareWords = (text) => searchable(text).replace(/[^\p{L}\p{N}\p{M}]+/gu, " ").trim();
const rowLabel = (row) => (data.images ? data.item[row] : `${data.noun} ${number(data.row[row] + 1)}`);

function likedRow() {
  const row = rowAt("like");
  return row !== null && data.cluster[row] >= 0 ? row : null;
}

/** The filter on copies, as its words and its test; or null. */
function copyFilter() {
  if (!data.copyOf || !view.copies) return null;
  if (view.copies === "only") return ["Copies and their originals", (row) => copyCounts.has(originalOf(row))];
  if (view.copies === "none") return ["Without copies", (row) => !isCopy(row)];
  if (!copyCounts.has(view.copies - 1)) return null;
  const original = rowAt("copies");
  return [`Copies of ${original === null ? `${data.noun} ${view.copies}` : rowLabel(original)}`, (row) => originalOf(row) === view.copies - 1];
}

/** The rows that pass all filters but the columns'. A search for a cluster's whole name also finds its rows. */
function searchedRows(terms) {
  let rows = likedRow() === null ? everyRow : nearestRows(likedRow());
  const copies = copyFilter();
  if (copies) rows = rows.filter(copies[1]);
  if (view.copies === "only") rows = [...rows].sort((first, second) => originalOf(first) - originalOf(second));
  if (!terms.length) return rows;
  const [{ names, codes }, wanted] = [shownLevel(), bareWords(view.q)];
  const named = names.map((name) => wanted && bareWords(name) === wanted);
  return rows.filter((row) => named[codes[row]] || textMatches(row, terms));
}

function passing(rows, except = null) {
  for (const column of columns.all) {
    const span = column !== except && spanOf(column);
    if (span) rows = rows.filter((row) => column.codes[row] >= span[0] && column.codes[row] <= span[1]);
  }
  return rows;
}

/** Each filter in force, as its key and its words. */
function filtersInForce() {
  const spans = columns.all.filter(spanOf).map((column) => {
    const ends = [...new Set(spanOf(column))].map((code) => nameIn(column, code));
    return [column.key, `${column.title}: ${ends.join(" – ")}`];
  });
  const others = [
    state.terms.length && ["q", `Search: ${view.q}`],
    likedRow() !== null && ["like", `Like ${rowLabel(likedRow())}`],
    copyFilter() && ["copies", copyFilter()[0]],
  ];
  return [...others.filter(Boolean), ...spans];
}

/** Fills a `.chips` with a count, a button that lifts each filter, and one that lifts them all. */
function showChips(root, count) {
  const lifting = (changes) => () => {
    go(changes);
    (root.querySelector("button") ?? root).focus({ preventScroll: true });
  };
  const chips = filtersInForce().map(([key, words]) =>
    element("button", { type: "button", class: "chip", title: words, "aria-label": `Remove the filter ${words}`, click: lifting({ [key]: null }) }, element("bdi", {}, words)),
  );
  const clear = chips.length && element("button", { type: "button", class: "link clear", click: lifting({ ...noFilters(), at: null }) }, "Clear");
  root.replaceChildren(element("b", {}, count), ...chips, clear || "");
}

/** Offers the clusters, of any level, whose names hold the search's terms. */
function showNamed() {
  const found = (state.terms.length ? [shownLevel(), ...columns.groups.filter((column) => column !== shownLevel())] : []).flatMap((column) => {
    const matches = searcher((group) => column.names[group]);
    return range(column.names.length).filter((group) => column.sizes[group] && matches(group, state.terms)).map((group) => groupLink(column, group, visitGroup));
  });
  byId("named").hidden = !found.length;
  byId("named").replaceChildren("In names:", ...found.slice(0, NAMES_OFFERED), found.length > NAMES_OFFERED ? `and ${number(found.length - NAMES_OFFERED)} more` : "");
}

function optionsOf(column, any, withBlank = true) {
  const blank = withBlank && column.blank && column.codes.includes(-1);
  const codes = [...range(column.names.length), ...(blank ? [-1] : [])];
  return [new Option(any, ""), ...codes.map((code) => new Option(shorten(nameIn(column, code), 60), code))];
}

/** A list of a column's values; for ordered ones, two lists that bound a range. */
function filterControl(column) {
  const select = (label, options, change) => element("select", { "aria-label": label, "data-filter": column.key, change }, ...options);
  const bound = (end) => () => {
    const [from, to] = selects.map(({ value }) => value);
    const span = [Number(from || 0), Number(to || column.names.length - 1)];
    if (span[0] > span[1]) span[1 - end] = span[end];
    go({ [column.key]: (from || to) && span.join("..") });
  };
  const selects = column.ordered
    ? ["from", "to"].map((word, end) => select(`${column.title}: ${word}`, optionsOf(column, ENDS[column.kind][end], false), bound(end)))
    : [select(column.title, optionsOf(column, "Any"), ({ target }) => go({ [column.key]: target.value }))];
  return element("div", { class: column.ordered ? "span" : false }, element("bdi", {}, column.title), element("p", {}, selects[0], selects[1] && "to", selects[1]));
}

/** Builds the controls whose choices come from the columns. */
function buildControls() {
  byId("column-filters").replaceChildren(...columns.others.map(filterControl));
  byId("colour").replaceChildren(new Option("cluster", ""), ...columns.others.map(({ key, title, column }) => new Option(shorten(column ?? title.toLowerCase(), 40), key)));
  for (const root of document.querySelectorAll(".levels")) {
    const button = (column) =>
      element("button", { type: "button", "data-level": column.key, click: () => go({ level: levelKey(column) }) }, column.level, element("span", {}, number(column.names.length)));
    root.replaceChildren(...columns.groups.map(button));
    root.hidden = columns.groups.length < 2;
  }
}

let levelOffered = null;

/** Sets every control to the view. */
function showControls() {
  const level = shownLevel();
  if (level !== levelOffered) byId("cluster").replaceChildren(...optionsOf((levelOffered = level), "All clusters"));
  const set = (select, value) => {
    select.value = value ?? "";
    if (select.selectedIndex < 0) select.selectedIndex = 0;
  };
  set(byId("cluster"), spanOf(level)?.[0]);
  for (const column of columns.others) {
    const selects = [...document.querySelectorAll("[data-filter]")].filter(({ dataset }) => dataset.filter === column.key);
    for (const [end, select] of selects.entries()) set(select, spanOf(column)?.[end]);
  }
  for (const id of ["colour", "order", "copies"]) if (byId(id)) set(byId(id), view[id]);
  byId("order").options[0].text = likedRow() === null ? "as in the input" : "closest first";
  if (!view.order && picturesFirst) byId("order").value = "pictured";
  if (byId("search").value !== (view.q ?? "")) byId("search").value = view.q ?? "";
  byId("in-view").checked = Boolean(view["in-view"]);
  for (const button of document.querySelectorAll("[data-level]")) button.setAttribute("aria-pressed", button.dataset.level === level.key);
  for (const button of document.querySelectorAll("[data-view]")) button.setAttribute("aria-pressed", Number(button.dataset.view) === state.map);
}
