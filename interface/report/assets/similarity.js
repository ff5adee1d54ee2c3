// Neighbours, typical rows and near groups, from the short codes of `similarity.py`; and rows' copies.

const NEIGHBOURS = 50;
const NEAR_COPY = 0.75;
const ROWS_FOR_CENTRE = 300;
const ROWS_FOR_TYPICAL = 400;

const hasCode = (row) => page.maps.length > 0 && page.maps[0][2 * row] >= 0;
const spread = (rows, most) => (rows.length <= most ? rows : range(most).map((at) => rows[Math.floor((at * rows.length) / most)]));

let codes = null;
function readCodes() {
  const { bits, packed } = page.similarity;
  const [bytes, top] = [atob(packed), 2 ** bits - 1];
  const values = new Int8Array((bytes.length * 8) / bits);
  for (let at = 0; at < values.length; at += 1) values[at] = 2 * ((bytes.charCodeAt((at * bits) >> 3) >> ((at * bits) & 7)) & top) - top;
  const [coded, places] = [everyRow.filter(hasCode), new Int32Array(everyRow.length)];
  coded.forEach((row, place) => (places[row] = place));
  return { values, places, width: values.length / coded.length };
}

function codeOf(row) {
  const { values, places, width } = (codes ??= readCodes());
  return values.subarray(places[row] * width, (places[row] + 1) * width);
}

function cosine(first, second) {
  let [product, one, other] = [0, 0, 0];
  for (let at = 0; at < first.length; at += 1) {
    product += first[at] * second[at];
    one += first[at] * first[at];
    other += second[at] * second[at];
  }
  return product / (Math.sqrt(one * other) || 1);
}

/** `items`, from the highest `score` down. */
function ranked(items, score) {
  const scores = Float64Array.from(items, (item) => score(item));
  return range(items.length).sort((first, second) => scores[second] - scores[first]).map((at) => items[at]);
}

/** The row, and then its nearest neighbours. */
function nearestRows(row) {
  const code = codeOf(row);
  return ranked(everyRow.filter(hasCode), (other) => (other === row ? 2 : cosine(code, codeOf(other)))).slice(0, NEIGHBOURS);
}

/** The sum of a group's codes; empty if it has no rows on the map. */
function centreOf(group) {
  if (!group.centre) {
    const rows = spread(group.level.rowsIn(group).filter(hasCode), ROWS_FOR_CENTRE);
    const centre = new Float32Array(rows.length && codeOf(rows[0]).length);
    for (const code of rows.map(codeOf)) for (let at = 0; at < code.length; at += 1) centre[at] += code[at];
    group.centre = centre;
  }
  return group.centre;
}

/** The model's groups, from the nearest to a code or a centre. Those without rows come last. */
function groupsNear(vector) {
  return ranked(sorting.own.groups, (group) => (vector.length && centreOf(group).length ? cosine(vector, centreOf(group)) : -2));
}

/** Different rows near the middle of a group. A group with parts shows some of each, and not only of its largest. */
function typicalRows(group, count) {
  const parts = partsOf(group).filter((part) => part.size).slice(0, count);
  let rows;
  if (parts.length > 1) {
    const each = parts.map((part) => typicalRows(part, Math.ceil(count / parts.length)));
    rows = range(count).flatMap((turn) => each.map((own) => own[turn])).filter((row) => row !== undefined);
  } else {
    const shown = spread(group.level.rowsIn(group).filter((row) => (page.images ? imageOf(row) : page.item[row])), ROWS_FOR_TYPICAL);
    rows = ranked(shown, (row) => (hasCode(row) ? cosine(centreOf(group), codeOf(row)) : -2));
  }
  // Three rewordings of one sentence would say little of the group.
  const isLike = (row, other) => page.item[row] === page.item[other] || (hasCode(row) && hasCode(other) && cosine(codeOf(row), codeOf(other)) > NEAR_COPY);
  const [chosen, passed] = [[], []];
  for (const row of rows) if (chosen.length < count) (chosen.some((other) => isLike(row, other)) ? passed : chosen).push(row);
  const texts = new Set(chosen.map((row) => page.item[row]));
  return [...chosen, ...passed.filter((row) => texts.size < count && texts.size < texts.add(page.item[row]).size)];
}

// An original goes by its place in the input, since a sample may hold a copy without it.
const isCopy = (row) => (page.copyOf?.[row] ?? -1) >= 0;
const originalOf = (row) => (isCopy(row) ? page.copyOf[row] : page.row[row]);
const copyCounts = new Map();
for (const original of page.copyOf ?? []) if (original >= 0) copyCounts.set(original, (copyCounts.get(original) ?? 0) + 1);
