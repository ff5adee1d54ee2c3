// Finds the rows that pass the address's filters, and draws those filters.
//
// A column is something that rows can be filtered or coloured by: { key, title, names, codes, colours }.
// `codes` has each row's index in `names`, or -1. The address holds a code under `key`, or "low..high".

const UNSURE_BELOW = 50;
const ORDERED_COLOURS = [[226, 190, 45], [112, 190, 88], [34, 163, 154], [53, 118, 196], [122, 66, 176]];
const textMatches = searcher((row) => page.item[row]);

function orderedColour(index, count) {
  const position = ((ORDERED_COLOURS.length - 1) * index) / Math.max(1, count - 1);
  const [from, to] = [ORDERED_COLOURS[Math.floor(position)], ORDERED_COLOURS[Math.ceil(position)]];
  return `rgb(${from.map((start, channel) => Math.round(start + (to[channel] - start) * (position % 1)))})`;
}

const facetColumns = [...page.facets, ...(page.truth ? [{ ...page.truth, title: "True label", kind: "category" }] : [])].map((facet, at) => ({
  ...facet,
  key: at < page.facets.length ? `by.${facet.title}` : "label",
  isOrdered: facet.kind !== "category",
  colours: facet.names.map((_, index) => (facet.kind === "category" ? colourOf(index) : orderedColour(index, facet.names.length))),
}));

const teacherDisagrees = (row) => sorting.replies.has(row) && !sameLabel(sorting.replies.get(row), sorting.own.groupsOf(row));

/** The columns that change with the sorting, and then the user's own. */
function allColumns() {
  const { own, answered, replies, doubts, confidence } = sorting;
  const column = (key, title, names, colours, code) => ({ key, title, names, colours, codes: everyRow.map((row) => (own.groupsOf(row).length ? code(row) : -1)) });
  return (sorting.columns ??= [
    column("who", "Answered by", ["You", "The teacher", "The model"], ["#2fa37c", "#8f6ad6", "#6f8fa3"], (row) => (answered.has(row) ? 0 : replies.has(row) && !teacherDisagrees(row) ? 1 : 2)),
    column("doubt", "Doubt", ["The model is unsure", "The model doubts your answer", "The teacher disagrees"], ["#e3a03c", "#c8402f", "#8f6ad6"], (row) =>
      answered.has(row) ? (doubts.has(row) ? 1 : -1) : teacherDisagrees(row) ? 2 : confidence[row] < UNSURE_BELOW ? 0 : -1,
    ),
    column("confidence", "Confidence", ["Below 50%", "50% to 80%", "80% and above"], ["#c8402f", "#e3a03c", "#3d7dd8"], (row) => (confidence[row] >= 50) + (confidence[row] >= 80)),
    ...facetColumns,
  ]);
}

/** How many of the rows have each of a column's codes. */
function tally(column, rows) {
  const counts = column.names.map(() => 0);
  for (const row of rows) if (column.codes[row] >= 0) counts[column.codes[row]] += 1;
  return counts;
}

/** The lowest and highest code that a column's filter lets through; null for no filter, or a garbled one. */
function spanOf(column) {
  const [, low, high = low] = /^(-1|\d+)(?:\.\.(\d+))?$/.exec(view[column.key] ?? "") ?? [];
  return low !== undefined && +low <= +high && +high < column.names.length ? [+low, +high] : null;
}

/** The listed row that the address names under `key`, or null. */
function rowAt(key) {
  const row = view[key] ? page.row.indexOf(view[key] - 1) : -1;
  return row < 0 ? null : row;
}

const likedRow = () => (rowAt("like") !== null && hasCode(rowAt("like")) ? rowAt("like") : null);
const noFilters = () => Object.fromEntries(["q", "group", "like", "copies", "moved", "in-view", ...allColumns().map(({ key }) => key)].map((key) => [key, null]));

function groupFilter() {
  const level = shownLevel();
  if (view.group === "-") return ["Blank or unreadable", (row) => !level.groupsOf(row).length];
  const group = level.byId.get(view.group);
  const rows = new Set(group && level.rowsIn(group));
  return [group?.title ?? `A ${GROUP} that has been merged or removed`, (row) => rows.has(row)];
}

function copyFilter() {
  if (view.copies === "only") return ["Copies and their originals", (row) => copyCounts.has(originalOf(row))];
  if (view.copies === "none") return ["Without copies", (row) => !isCopy(row)];
  return [`Copies of ${page.noun} ${view.copies}`, (row) => originalOf(row) === view.copies - 1];
}

/** Each filter in force, as [key, words, test]. */
function filtersInForce() {
  const terms = searchTerms(view.q);
  const spans = allColumns().filter(spanOf).map((column) => {
    const [low, high] = spanOf(column);
    const words = [...new Set([low, high])].map((code) => column.names[code] ?? "(blank)").join(" – ");
    return [column.key, column.key === "doubt" ? words : `${column.title}: ${words}`, (row) => column.codes[row] >= low && column.codes[row] <= high];
  });
  return [
    likedRow() !== null && ["like", `Like ${rowTitle(likedRow()).toLowerCase()}`, () => true],
    view.group && ["group", ...groupFilter()],
    view.moved && editor.isOn && ["moved", "Moved in the last step", (row) => sorting.moved.has(row)],
    view.copies && page.copyOf && ["copies", ...copyFilter()],
    ...spans,
    terms.length && ["q", `Search: ${view.q}`, (row) => textMatches(row, terms)],
  ].filter(Boolean);
}

/** The rows that pass every filter, or every filter but one. */
function matchingRows(except = null) {
  let rows = likedRow() === null ? everyRow : nearestRows(likedRow());
  for (const [key, , test] of filtersInForce()) if (key !== except) rows = rows.filter(test);
  return view.copies === "only" ? ranked(rows, (row) => -originalOf(row)) : rows;
}

/** The filters in force, each with a button that lifts it; and the commonest filters that are not. */
function showChips() {
  const filters = filtersInForce();
  const lifted = filters.map(([key, words]) => button(element("bdi", {}, words), () => go({ [key]: null }), { class: "chip on", title: words, "aria-label": `Remove the filter ${words}`, "data-focus": key }));
  const [who, doubt] = allColumns().slice(0, 2).map((column) => tally(column, everyRow));
  const offers = [
    ["moved", 1, "Moved in the last step", sorting.moved.size],
    ["who", 0, "Your answers", who[0]],
    ["who", 1, "The teacher's", who[1]],
    ...["Unsure", "Doubted answers", "Teacher disagrees"].map((words, code) => ["doubt", code, words, doubt[code]]),
  ].filter(([key, , , count]) => count && !filters.some(([taken]) => taken === key));
  const offered = offers.map(([key, code, words, count]) => filledNode(button(words, () => go({ [key]: code }), { class: "chip", "data-focus": key }), {}, element("span", {}, number(count))));
  const terms = searchTerms(view.q);
  const [groups, matches] = [shownLevel().groups, searcher((at) => shownLevel().groups[at].title)];
  const named = terms.length ? groups.filter((_, at) => matches(at, terms)).slice(0, 3) : [];
  const clear = filters.length > 1 && link("Clear all", () => go(noFilters()));
  keepingFocus(byId("chips"), () => fill(byId("chips"), ...lifted, clear, ...offered, ...named.map((group) => link(`Go to ${group.title}`, () => visitGroup(group)))));
}

/** A list of a column's values; for ordered ones, two lists that bound a range. */
function filterControl(column) {
  const span = spanOf(column);
  const select = (label, any, chosen, change) => {
    const blank = !column.isOrdered && facetColumns.includes(column) && column.codes.includes(-1) && new Option("(blank)", -1);
    const options = [new Option(any, ""), ...column.names.map((name, code) => new Option(shorten(name, 60), code)), blank];
    return Object.assign(element("select", { "aria-label": label, "data-focus": label, change }, ...options), { value: chosen ?? "" });
  };
  const bound = (end) => () => {
    const [from, to] = selects.map(({ value }) => value);
    const wanted = [Number(from || 0), Number(to || column.names.length - 1)];
    if (wanted[0] > wanted[1]) wanted[1 - end] = wanted[end];
    go({ [column.key]: (from || to) && wanted.join("..") });
  };
  const selects = column.isOrdered
    ? ["From", "To"].map((word, end) => select(`${column.title}: ${word.toLowerCase()}`, word, span?.[end], bound(end)))
    : [select(column.title, "Any", span?.[0], ({ target }) => go({ [column.key]: target.value }))];
  return element("div", { class: column.isOrdered && "span" }, element("bdi", {}, column.title), element("p", {}, ...selects));
}

function copiesControl() {
  const options = [["Included", ""], ["Only, with originals", "only"], ["Left out", "none"]].map(([words, value]) => new Option(words, value, false, view.copies === value));
  return element("div", {}, "Copies", element("p", {}, element("select", { "aria-label": "Copies", "data-focus": "copies", change: ({ target }) => go({ copies: target.value }) }, ...options)));
}

const filterControls = [bindControl("search", "q"), bindControl("group", "group")];

function showFilters() {
  const level = shownLevel();
  const passing = filtersInForce().some(([key]) => key !== "group") && new Set(matchingRows("group"));
  const count = (group) => (passing ? `${number(level.rowsIn(group).filter((row) => passing.has(row)).length)} of ` : "") + number(group.size);
  const option = (group) => new Option(`${"\u2003".repeat(lineage(group).length - 1)}${shorten(group.shortTitle, 60)} (${count(group)})`, group.id);
  const all = new Option(level.isOwn ? `All ${GROUPS}` : `All ${level.key} groups`, "");
  fill(byId("group"), all, ...level.inTreeOrder().map(option), sorting.base < page.total && new Option("Blank or unreadable", "-"));
  for (const set of filterControls) set();
  const bar = byId("filter-bar");
  if (!bar.hidden) keepingFocus(bar, () => fill(bar, ...allColumns().map(filterControl), page.copyOf && copiesControl()));
  showChips();
}

byId("more-filters").addEventListener("click", () => {
  byId("filter-bar").hidden = !byId("filter-bar").hidden;
  byId("more-filters").setAttribute("aria-expanded", !byId("filter-bar").hidden);
  showFilters();
});
