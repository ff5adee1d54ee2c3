// What the reader is looking at. It is kept in the address, so that Back, a reload and a link all restore it.

/**
 * Texts by key, none of them blank. Filters: `q`, `like`, `copies`, and a column's key with a code or "low..high".
 * The rest: `level`, `colour`, `order`, `row`, `before`, `in-view` and `at`. Rows count from 1, as in the input.
 */
let view = {};

function readAddress() {
  view = Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));
}

function writeAddress(method) {
  const address = new URL(location);
  address.hash = new URLSearchParams(view);
  if (address.hash !== location.hash) recordHistory(method, address);
}

function alterView(changes, method = "pushState") {
  const kept = Object.entries({ ...view, ...changes }).filter(([, value]) => value !== null && value !== false && value !== "");
  view = Object.fromEntries(kept.map(([key, value]) => [key, String(value)]));
  writeAddress(method);
}

/** The changes that lift every filter. */
const noFilters = () => Object.fromEntries(["q", "like", "copies", "row", "in-view", ...columns.all.map(({ key }) => key)].map((key) => [key, null]));

const shownLevel = () => columns.groups.find(({ key }) => key === view.level) ?? columns.own;
const levelKey = (column) => (column === columns.own ? null : column.key);
const colouredBy = () => columns.others.find(({ key }) => key === view.colour) ?? shownLevel();

/** The listed row that the view names under `key`, or null. */
function rowAt(key) {
  const row = view[key] ? data.row.indexOf(view[key] - 1) : -1;
  return row < 0 ? null : row;
}

/** The lowest and highest code that a column's filter lets through; null for no filter, or one that is garbled. */
function spanOf(column) {
  const [, low, high = low] = /^(-1|\d+)(?:\.\.(\d+))?$/.exec(view[column.key] ?? "") ?? [];
  const fits = low !== undefined && +low <= +high && +high < column.names.length && (low >= 0 || column.blank);
  return fits ? [+low, +high] : null;
}

/** The changes that filter a column by one code, or by none. Other levels' filters go, but for its ancestors'. */
function choosing(column, code) {
  const changes = { [column.key]: code };
  if (code === null || !columns.groups.includes(column)) return changes;
  for (const other of columns.groups) {
    const holds = other.depth < column.depth && spanOf(other)?.[0] === ancestorOf(column, code, other);
    if (other !== column && !holds) changes[other.key] = null;
  }
  return changes;
}
