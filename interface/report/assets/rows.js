// The Rows view: a list of texts, or a grid of photos.

const ROWS_AT_A_TIME = 60;
const setOrder = bindControl("order", "order");
const markCurrentRow = keyboardList(byId("row-list"));

/**
 * The rows that the list holds, and what the last step had moved when it was made.
 *
 * A step in a review changes the rows in place. It never adds, removes or reorders them under the reader's hand.
 */
let listing = { rows: [], moved: new Map() };

/** A row's label before the last step, if that moved it. */
const earlierLabel = (row) => (view.moved ? listing : sorting).moved.get(row);

function picture(row, size = "small") {
  const src = imageOf(row, size);
  return src ? element("img", { src, alt: "", loading: "lazy" }) : element("span", { class: "no-picture", dir: "auto" }, page.item[row]);
}

/** A row's groups, who chose them, and any doubt. */
function rowStatus(row, level = shownLevel()) {
  const groups = level.groupsOf(row);
  if (!groups.length) return [element("span", { class: "muted" }, page.reasons[row] ?? (page.item[row] || page.images ? `In no ${GROUP}` : "The text is blank."))];
  if (!level.isOwn) return groups.map(groupChip);
  const remark = (words, names, kind) => names && !sameLabel(names, groups) && element("span", { class: `remark ${kind}` }, `${words} `, element("bdi", {}, labelWords(names)));
  const confidence = sorting.confidence[row];
  return [
    ...groups.map(groupChip),
    sorting.answered.has(row)
      ? element("span", { class: "badge yours" }, page.images ? "Yours" : "Your answer")
      : element("span", { class: confidence < UNSURE_BELOW ? "sure low" : "sure", title: "The model's confidence" }, `${confidence}%`),
    !sorting.answered.has(row) && sorting.replies.has(row) && !teacherDisagrees(row) && element("span", { class: "badge" }, "Teacher"),
    remark("was", earlierLabel(row), "moved"),
    remark("the model says", sorting.doubts.get(row), "doubted"),
    remark("the teacher says", sorting.replies.get(row), "doubted"),
    page.truth?.names[page.truth.codes[row]] && element("span", { class: "remark" }, "true label ", element("bdi", {}, page.truth.names[page.truth.codes[row]])),
    isCopy(row) && element("span", { class: "badge" }, "Copy"),
  ];
}

function rowLine(row, terms) {
  const open = { class: "open", "aria-keyshortcuts": "Enter", "data-focus": "open" };
  // Selecting some of a text ends in a click, which is no request to open it.
  const click = ({ detail, currentTarget }) => (detail && !getSelection().isCollapsed && currentTarget.contains(getSelection().anchorNode)) || openRow(row, listing.rows);
  const content = page.images
    ? button(picture(row), click, { ...open, "aria-label": page.item[row], title: page.item[row] })
    : filledNode(button("", click, { ...open, class: "open text", dir: "auto" }), {}, ...highlighted(shorten(page.item[row], 320) || "(blank)", terms));
  const actions = element("div", { class: "actions" }, ...editor.rowTools(row));
  return element("li", { "data-item": String(row) }, editor.rowBox(row), content, element("div", { class: "status" }, ...rowStatus(row)), actions);
}

function inOrder(rows) {
  const { confidence, own } = sorting;
  if (view.order === "sure") return ranked(rows, (row) => confidence[row]);
  if (view.order === "unsure") return ranked(rows, (row) => (own.groupsOf(row).length ? -confidence[row] : -101));
  return page.images && likedRow() === null && !view.copies ? ranked(rows, (row) => Boolean(imageOf(row))) : rows;
}

/** With `anew`, the filters choose the rows again. Otherwise a link offers that, if it would change the list. */
function showList({ anew = false, matching = matchingRows() } = {}) {
  const rows = view["in-view"] && map?.width ? matching.filter((row) => map.inView(row)) : matching;
  if (anew) {
    listing = { rows: inOrder(rows), moved: sorting.moved };
    editor.rowsRefiltered();
  }
  const listed = new Set(anew ? [] : listing.rows);
  byId("refilter").hidden = anew || (rows.length === listed.size && rows.every((row) => listed.has(row)));
  const [shown, terms] = [listing.rows.slice(0, (place.rows ??= ROWS_AT_A_TIME)), searchTerms(view.q)];
  const empty = !shown.length && element("li", { class: "empty" }, `No ${page.noun} passes these filters. `, link("Show them all", () => go(noFilters())));
  keepingFocus(byId("row-list"), () => fill(byId("row-list"), ...shown.map((row) => rowLine(row, terms)), empty));
  markCurrentRow();
  const all = counted(everyRow.length, page.noun) + (everyRow.length < page.total ? " sampled" : "");
  byId("row-count").textContent = listing.rows.length < everyRow.length ? `${number(listing.rows.length)} of ${all}` : all;
  Object.assign(byId("more-rows"), { hidden: shown.length === listing.rows.length, textContent: `Show more (${number(listing.rows.length - shown.length)} left)` });
  editor.rowsDrawn();
}

function showRows(anew) {
  byId("rows").dataset.pane = view.pane === "map" ? "map" : "";
  for (const choice of document.querySelectorAll("button[data-pane]")) choice.setAttribute("aria-pressed", choice.dataset.pane === byId("rows").dataset.pane);
  byId("order").options[0].text = likedRow() === null ? "Input order" : "Closest first";
  setOrder();
  showFilters();
  const matching = matchingRows();
  showMap(matching);
  showList({ anew, matching });
}

views.rows = { enter: () => showRows(true), refresh: () => showRows(false) };

byId("refilter").addEventListener("click", () => {
  go({});
  byId("row-list").firstElementChild.focus({ preventScroll: true });
});
byId("more-rows").addEventListener("click", () => {
  place.rows += ROWS_AT_A_TIME;
  showList();
  recordPlaceSoon();
});
for (const choice of document.querySelectorAll("button[data-pane]")) choice.addEventListener("click", () => go({ pane: choice.dataset.pane }));
