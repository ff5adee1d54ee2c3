// The rows and the groups as CSV, as they are filtered and ordered on the page.

function csvCell(value) {
  let cell = String(value);
  // A spreadsheet would run such a cell as a formula, unless it is a plain number.
  if (/^[\t\r]*[=+\-@]/.test(cell) && !/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(cell)) cell = `'${cell}`;
  return /[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}

/** Each of `fields` is a column's name, and a function from an entry to its cell. */
function downloadCsv(name, entries, fields) {
  const lines = [fields.map(([heading]) => heading), ...entries.map((entry) => fields.map(([, cell]) => cell(entry) ?? ""))];
  // Without the byte-order mark, Excel reads UTF-8 as a local code page.
  saveFile(name, "text/csv", "\ufeff", lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join(""));
}

/** The user's own cells, and then the sorting's. It has no `row_id`, so no command takes it for a corrected sheet. */
async function downloadRows() {
  const [level, { own, answered, confidence }] = [shownLevel(), sorting];
  const written = (each, row) => each.groupsOf(row).map(({ name }) => name).join(" | ");
  const cells = await userCells();
  const isWhole = cells.length > 0 && cells.length === page.cells.length;
  const added = [
    (!isWhole || page.private.length > 0) && [page.noun === "image" ? "row" : page.noun, (row) => page.row[row] + 1],
    !isWhole && [page.images ? "path" : "text", (row) => page.item[row]],
    !isWhole && page.truth && ["true_label", (row) => page.truth.names[page.truth.codes[row]]],
    !level.isOwn && [`${level.key}_name`, (row) => written(level, row)],
    [sorting.nested ? "label" : "cluster_name", (row) => written(own, row)],
    ["confidence", (row) => (own.groupsOf(row).length ? confidence[row] / 100 : "")],
    answered.size && ["answered_by", (row) => (answered.has(row) ? "you" : own.groupsOf(row).length ? "model" : "")],
    page.copyOf && ["duplicate_of", (row) => (isCopy(row) ? originalOf(row) + 1 : "")],
    page.images && ["reason", (row) => page.reasons[row]],
  ].filter(Boolean);
  const isTaken = (name) => added.some(([heading]) => heading === fold(name).trim());
  downloadCsv("rows.csv", listing.rows, [...cells.map(([name, column]) => [isTaken(name) ? `input_${name}` : name, (row) => column[row]]), ...added]);
}

function downloadGroups() {
  const { groups } = listedGroups();
  const scores = ["f1", "precision", "recall"].filter((score) => groups.some((group) => group[score]));
  downloadCsv("groups.csv", groups, [
    ["group", ({ name }) => name],
    ["rows", ({ size }) => size],
    ["keywords", ({ keywords }) => keywords?.join(", ")],
    ...scores.flatMap((score) => ["", "_low", "_high"].map((ending, at) => [score + ending, (group) => group[score]?.[at]])),
  ]);
}

byId("download").addEventListener("click", downloadRows);
byId("download-groups").addEventListener("click", downloadGroups);
