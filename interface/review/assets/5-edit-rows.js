// Confirming and changing answers, in the Rows view.

const tickedRows = new Set();
const isAnswerable = (row) => isAllowed("answer") && hasCode(row);
const keysOf = (groups) => groups.map(({ key }) => key);
const answerRows = (rows, labels) => rows.length && takeStep({ do: "answer", rows, labels });
const confirmable = (rows) => rows.filter((row) => !sorting.answered.has(row) && sorting.own.groupsOf(row).length);
const confirmRows = (rows) => answerRows(rows, rows.map((row) => keysOf(sorting.own.groupsOf(row))));

/** The groups that the last step took a row from, if it has not gone back and they still exist. */
function earlierGroups(row) {
  const names = earlierLabel(row);
  const groups = names?.map((name) => sorting.own.byName.get(name));
  return groups?.every(Boolean) && !sameLabel(names, sorting.own.groupsOf(row)) ? groups : null;
}
const sendBack = (rows) => answerRows(rows, rows.map((row) => keysOf(earlierGroups(row))));

/** Asks where some rows belong. `first` are groups to offer before the nearest. Resolves as `pickGroups` does. */
function pickLabel(rows, { first = [], chosen = [], several = chosen.length > 1 } = {}) {
  return pickGroups({
    title: `Where ${rows.length > 1 ? `do these ${counted(rows.length, page.noun)}` : `does this ${page.noun}`} belong?`,
    about: rows.length > 1 ? "" : page.item[rows[0]],
    groups: [...new Set([...first, ...groupsNear(codeOf(rows[0]))])],
    chosen,
    several,
    forRows: true,
  });
}

async function changeRows(rows) {
  const label = await pickLabel(rows, { chosen: rows.length === 1 ? keysOf(sorting.own.groupsOf(rows[0])) : [] });
  if (label) answerRows(rows, [label]);
  return Boolean(label);
}

function showRowTools() {
  const isEditable = shownLevel().isOwn && isAllowed("answer");
  const rows = listing.rows.filter((row) => tickedRows.has(row));
  const [unconfirmed, moved] = [confirmable(rows), rows.filter(earlierGroups)];
  const unticking = (act) => async () => {
    if (!(await act())) return;
    tickedRows.clear();
    showList();
  };
  const always = (act) => unticking(() => (act(), true));
  const tools = rows.length
    ? [
        tool(`Change ${number(rows.length)}…`, undefined, unticking(() => changeRows(rows)), { class: "small primary", "data-focus": "change" }),
        unconfirmed.length && tool(`Confirm ${number(unconfirmed.length)}`, undefined, always(() => confirmRows(unconfirmed)), { "data-focus": "confirm" }),
        moved.length && tool(`Send back ${number(moved.length)}`, undefined, always(() => sendBack(moved)), { "data-focus": "back" }),
      ]
    : [];
  keepingFocus(byId("row-tools"), () => fill(byId("row-tools"), ...(shownLevel().isOwn ? tools : readOnlyLevel())));
  const isAll = rows.length > 0 && listing.rows.every((row) => tickedRows.has(row) || !isAnswerable(row));
  Object.assign(byId("select-all"), { hidden: !isEditable, checked: isAll, indeterminate: rows.length > 0 && !isAll });
  byId("order").hidden = rows.length > 0;
}

byId("select-all").addEventListener("change", ({ target }) => {
  tickedRows.clear();
  if (target.checked) for (const row of listing.rows.filter(isAnswerable)) tickedRows.add(row);
  showList();
});

Object.assign(editor, {
  rowBox: (row) => shownLevel().isOwn && isAnswerable(row) && tickBox(tickedRows, row, rowTitle(row), showRowTools),
  rowTools(row, { inFull = false } = {}) {
    if (!shownLevel().isOwn || !isAnswerable(row)) return [];
    const isAnswered = sorting.answered.has(row);
    return [
      earlierGroups(row) && tool("Send back", "B", () => sendBack([row])),
      isAnswered && inFull && tool("Clear my answer", "X", () => answerRows([row], [[]])),
      confirmable([row]).length && (inFull || !earlierGroups(row)) && tool("Confirm", "C", () => confirmRows([row])),
      tool("Change", "M", () => changeRows([row])),
    ];
  },
  rowsDrawn: showRowTools,
  // Only what is shown stays ticked, so no step moves a row out of sight.
  rowsRefiltered() {
    const listed = new Set(tickedRows.size && shownLevel().isOwn ? listing.rows : []);
    for (const row of tickedRows) if (!listed.has(row)) tickedRows.delete(row);
  },
});
