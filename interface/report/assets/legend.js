// The key to the map's colours. It counts the rows that the other filters let through, and filters too.

const LEGEND_ENTRIES = 1_000;
const LISTED_BINS = 12; // An ordered column with more is drawn as a histogram.

function showLegend() {
  const [root, column] = [byId("legend"), colouredBy()];
  const rows = passing(state.searched, column);
  const filtered = rows.length < everyRow.length;
  // A level knows its sizes from every row. Hits can be counted only among those listed.
  const listed = tally(column, everyRow);
  const counts = filtered ? tally(column, rows) : Object.assign([], listed, column.sizes);
  const span = spanOf(column);
  const isChosen = (code) => span !== null && code >= span[0] && code <= span[1];
  const histogram = Boolean(column.ordered) && column.names.length > LISTED_BINS;

  let codes = range(column.names.length);
  if (!column.ordered && column.key !== "confidence") codes = codes.filter((code) => counts[code] || isChosen(code)).sort((first, second) => counts[second] - counts[first]);
  codes = codes.slice(0, LEGEND_ENTRIES);
  if (!histogram && column.blank && counts[-1]) codes.push(-1);
  const most = Math.max(1, ...codes.map((code) => counts[code]));

  const entry = (code) => {
    const name = shorten(nameIn(column, code), 100);
    const count = filtered ? `${number(counts[code])} of ${number(listed[code])}` : number(counts[code]);
    const click = () => go(choosing(column, isChosen(code) && span[0] === span[1] ? null : code));
    const radio = element("input", { id: `legend-${code}`, type: "radio", name: "legend", checked: isChosen(code) && span[0] === code && "", click });
    const style = `--colour:${colourIn(column, code)};--share:${counts[code] / most}`;
    return element("label", { style, class: isChosen(code) && "chosen", title: `${name}: ${count}` }, radio, element("bdi", {}, name), element("span", { class: "muted" }, count));
  };
  const [{ scrollTop }, focused] = [root, root.contains(document.activeElement) && document.activeElement.id];
  root.replaceChildren(...codes.map(entry));
  root.classList.toggle("histogram", histogram);
  root.setAttribute("aria-label", column.title);
  root.scrollTop = scrollTop;
  if (focused) byId(focused)?.focus({ preventScroll: true });
  // Clusters and true labels are named on the map itself.
  const steps = histogram ? [...range(5).map((step) => Math.round((step * (codes.length - 1)) / 4)), ...(counts[-1] ? [-1] : [])] : codes;
  map.key = (column.anchors ? [] : steps).map((code) => ({ text: nameIn(column, code), colour: colourIn(column, code) }));
}
