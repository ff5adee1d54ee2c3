// A row's nearest neighbours, from the codes of `similarity.py`; and its copies.

const NEIGHBOURS = 50;
let neighbourhood = null;

/** Unpacks the codes. Only rows on the map have one. */
function readCodes() {
  const { bits, packed } = data.codes;
  const [bytes, top] = [atob(packed), 2 ** bits - 1];
  const coordinates = new Int8Array((bytes.length * 8) / bits);
  for (let at = 0; at < coordinates.length; at += 1) coordinates[at] = 2 * ((bytes.charCodeAt((at * bits) >> 3) >> ((at * bits) & 7)) & top) - top;
  const rows = everyRow.filter((row) => data.views[0].points[2 * row] >= 0);
  return { rows, coordinates, width: coordinates.length / rows.length };
}

/** The row, and then those at the smallest angle to it. */
function nearestRows(row) {
  const { rows, coordinates, width } = (neighbourhood ??= readCodes());
  if (neighbourhood.of === row) return neighbourhood.found;
  const start = rows.indexOf(row) * width;
  const scores = Float32Array.from(rows, (other, index) => {
    let [product, square] = [0, 0];
    for (let at = 0; at < width; at += 1) {
      const value = coordinates[index * width + at];
      product += value * coordinates[start + at];
      square += value * value;
    }
    return other === row ? Infinity : product / Math.sqrt(square);
  });
  const least = scores.slice().sort().at(-NEIGHBOURS) ?? -Infinity;
  const best = range(rows.length).filter((index) => scores[index] >= least).sort((first, second) => scores[second] - scores[first]);
  return Object.assign(neighbourhood, { of: row, found: best.slice(0, NEIGHBOURS).map((index) => rows[index]) }).found;
}

// Originals go by their place in the input, since a sample may hold a copy without its original.
const isCopy = (row) => (data.copyOf?.[row] ?? -1) >= 0;
const originalOf = (row) => (isCopy(row) ? data.copyOf[row] : data.row[row]);
const copyCounts = new Map();
for (const original of data.copyOf ?? []) if (original >= 0) copyCounts.set(original, (copyCounts.get(original) ?? 0) + 1);
