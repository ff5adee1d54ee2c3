// One row at full size, with the user's other columns. The arrows step through the rows that it was opened among.

const rowView = { dialog: byId("row-view"), row: null, among: [] };

let unpackedCells = null;
/** The user's own columns, as [name, cells]. They are unpacked when first needed. */
function userCells() {
  const unpack = async ([name, packed]) => {
    const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    return [name, await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json()];
  };
  return (unpackedCells ??= Promise.all(page.cells.filter(([, packed]) => packed).map(unpack)));
}

/** A list of the row's cells, which fills in a moment. It leaves out what the row itself shows. */
function cellList(row) {
  const list = element("dl", { class: "facts" });
  userCells().then((columns) => {
    const others = columns.filter(([, cells]) => cells[row] && (page.images || cells[row].trim() !== page.item[row]));
    fill(list, ...others.flatMap(([name, cells]) => [element("dt", { dir: "auto" }, name), element("dd", { dir: "auto" }, cells[row])]));
  });
  return list;
}

const largeItem = (row) => (page.images ? element("div", { class: "large-picture" }, picture(row, "large")) : element("p", { class: "large-text", dir: "auto" }, page.item[row] || "(blank)"));

function openRow(row, among) {
  Object.assign(rowView, { row, among });
  byId("row-view-title").textContent = page.images && !page.cells.length ? page.item[row] : rowTitle(row);
  fill(byId("row-view-body"), largeItem(row), element("div", { class: "status" }), cellList(row));
  for (const step of rowView.dialog.querySelectorAll("[data-step]")) step.setAttribute("aria-disabled", among[among.indexOf(row) + Number(step.dataset.step)] === undefined);
  if (!rowView.dialog.open) {
    rowView.dialog.showModal();
    rowView.dialog.querySelector("[data-close]").focus();
  }
  refreshRowView();
  if (map) Object.assign(map, { picked: row }).redraw();
}

function refreshRowView() {
  const { row, dialog } = rowView;
  if (!dialog.open) return;
  const leaving = (visit) => () => {
    dialog.close();
    visit();
  };
  const [group] = shownLevel().groupsOf(row);
  const ways = [
    group && link(`Its ${shownLevel().isOwn ? GROUP : "group"}`, leaving(() => visitGroup(group))),
    hasCode(row) && link("More like this", leaving(() => visitRows({ level: shownLevel().key, like: page.row[row] + 1 }))),
    copyCounts.has(originalOf(row)) && link("Its copies", leaving(() => visitRows({ level: shownLevel().key, copies: originalOf(row) + 1 }))),
  ];
  fill(byId("row-view-body").querySelector(".status"), ...rowStatus(row));
  keepingFocus(byId("row-view-tools"), () => fill(byId("row-view-tools"), ...ways, element("div", { class: "actions" }, ...editor.rowTools(row, { inFull: true }))));
}

function stepRowView(step) {
  const next = rowView.among[rowView.among.indexOf(rowView.row) + step];
  if (next !== undefined) openRow(next, rowView.among);
}

rowView.dialog.addEventListener("click", ({ target }) => {
  if (target === rowView.dialog) rowView.dialog.close(); // Its backdrop.
  else if (target.matches("[data-step]")) stepRowView(Number(target.dataset.step));
});
document.addEventListener("keydown", (event) => {
  if (!rowView.dialog.open || document.querySelectorAll("dialog[open]").length > 1 || hasModifier(event)) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const control = [...rowView.dialog.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.getAttribute("aria-keyshortcuts") === event.key.toUpperCase());
  if (step || control) event.preventDefault();
  if (step) stepRowView(step);
  else if (!event.repeat) control?.click();
});
rowView.dialog.addEventListener("close", () => {
  if (map) Object.assign(map, { picked: null }).redraw();
  if (shownView() === "rows" && document.activeElement !== map?.canvas && !document.querySelector("dialog[open]")) byId("row-list").querySelector(`[data-item="${rowView.row}"]`)?.focus();
});
