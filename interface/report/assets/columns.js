// What rows can be coloured and filtered by. A column is { key, title, names, codes, colours, blank }:
// `codes` has each row's index in `names`, or -1 for what `blank` calls it. `key` is its name in the address.

const ORDERED_COLOURS = [[226, 190, 45], [112, 190, 88], [34, 163, 154], [53, 118, 196], [122, 66, 176]];
const BLANK_COLOUR = "#98a0a6";

const everyRow = range(data.item.length);
const levels = () => [...data.broader, data, ...data.finer];

function orderedColour(index, count) {
  const place = ((ORDERED_COLOURS.length - 1) * index) / Math.max(1, count - 1);
  const [from, to] = [ORDERED_COLOURS[Math.floor(place)], ORDERED_COLOURS[Math.ceil(place)]];
  return `rgb(${from.map((start, channel) => Math.round(start + (to[channel] - start) * (place % 1)))})`;
}

function readColumns() {
  const groups = levels().map((level, index) => {
    const depth = index - data.broader.length;
    const key = depth ? `${depth < 0 ? "broader" : "finer"}${Math.abs(depth)}` : "cluster";
    return { ...level, key, title: depth ? `${level.title} cluster` : "Cluster", level: level.title, depth, codes: level.cluster, blank: "Unassigned" };
  });
  const confidence = {
    key: "confidence",
    title: "Confidence",
    names: ["Below 50%", "50% to 80%", "80% and above"],
    codes: data.confidence.map((value, row) => (data.cluster[row] < 0 ? -1 : (value >= 0.5) + (value >= 0.8))),
    colours: ["#c8402f", "#e3a03c", "#3d7dd8"],
  };
  const facets = data.facets.map((facet) => ({
    ...facet,
    key: `by.${facet.column}`,
    title: facet.column,
    colours: facet.kind !== "category" ? facet.names.map((_, index) => orderedColour(index, facet.names.length)) : facet.colours,
    ordered: facet.kind !== "category",
    blank: facet.codes.includes(-1) && "(blank)",
  }));
  const others = [...facets, ...(data.truth ? [{ ...data.truth, key: "label", title: "True label" }] : []), confidence];
  return { groups, own: groups[data.broader.length], facets, others, all: [...groups, ...others] };
}
let columns = readColumns();

const nameIn = (column, code) => column.names[code] ?? column.blank;
const colourIn = (column, code) => column.colours[code] ?? BLANK_COLOUR;

/** How many of the rows have each code. Those with none are counted at -1. */
function tally(column, rows) {
  const counts = column.names.map(() => 0);
  let blank = 0;
  for (const row of rows) column.codes[row] < 0 ? (blank += 1) : (counts[column.codes[row]] += 1);
  return Object.assign(counts, { "-1": blank });
}

/** The group of the broader level `above` that holds one of `column`. */
function ancestorOf(column, group, above) {
  for (let at = columns.groups.indexOf(column); columns.groups[at] !== above; at -= 1) group = columns.groups[at].parents[group];
  return group;
}
