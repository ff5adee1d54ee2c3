// The map beside the list of rows: its colours, its labels and its legend.

const LEGEND_ENTRIES = 24;
const MAP_LABELS = 150;
const MAP_PICTURES = 400;
const mapControls = [bindControl("colour", "colour", { stay: true }), bindControl("before", "before", { stay: true }), bindControl("in-view", "in-view")];
let map = null;
let [shownMap, isLoadingPictures] = [0, false];

/** The map is made when it is first seen, which keeps it out of the time that the page takes to open. */
function openMap() {
  map = new PointMap(byId("map"), page.maps[0]);
  controlMap(byId("map"), map, {
    describe: (row) => [page.images ? picture(row) : element("p", { dir: "auto" }, shorten(page.item[row], 160)), ...shownLevel().groupsOf(row).map(groupChip)],
    pick: (row) => row !== null && openRow(row, listing.rows.includes(row) ? listing.rows : [row]),
  });
  map.onMove = () => {
    if (mapPlace()) view.at = mapPlace();
    else delete view.at;
    recordPlaceSoon();
    if (view["in-view"]) showList({ anew: true });
  };
}

/** One at a time, and only while the map is in sight: served images would keep the reader's steps waiting. */
async function loadMapPictures() {
  if (isLoadingPictures) return;
  isLoadingPictures = true;
  for (const row of [...pictures.keys()].slice(map.pictures.size, MAP_PICTURES)) {
    if (!map.width) break;
    const image = element("img", { src: imageOf(row) });
    await image.decode().catch(() => null); // The map passes over one that failed.
    map.pictures.set(row, image);
    if (map.pictures.size % 10 === 0) map.redraw();
  }
  isLoadingPictures = false;
  map.redraw();
}

function mapPlace() {
  const { x, y, zoom } = map.view;
  return zoom === 1 ? undefined : [Math.round(x), Math.round(y), zoom.toFixed(2)].join("_");
}

/** Where some rows lie densest. Their mean could fall in the gap between two islands. */
function densestPlace(rows, points) {
  const places = spread(rows.filter(hasCode), 60).map((row) => [points[2 * row], points[2 * row + 1]]);
  const closeness = ([x, y]) => places.map(([u, v]) => Math.exp(-((x - u) ** 2 + (y - v) ** 2) / 600 ** 2));
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  if (!places.length) return { x: -1, y: -1 };
  const weights = closeness(ranked(places, (each) => sum(closeness(each)))[0]);
  const [x, y] = [0, 1].map((axis) => sum(places.map((each, at) => each[axis] * weights[at])) / sum(weights));
  return { x, y };
}

/** Shows the `rows` in colour, and all others faded. */
function showMap(rows) {
  byId("rows").classList.toggle("no-map", !page.maps.length);
  if (!page.maps.length) return;
  if (!map) openMap();
  const [level, column] = [shownLevel(), allColumns().find(({ key }) => key === view.colour)];
  fill(byId("colour"), new Option(level.isOwn ? GROUP : "group", ""), ...allColumns().map(({ key, title }) => new Option(shorten(key.startsWith("by.") ? title : title.toLowerCase(), 40), key)));
  for (const set of mapControls) set();
  const wanted = view.before ? page.maps.length - 1 : 0;
  if (wanted !== shownMap) map.slideTo(page.maps[(shownMap = wanted)]);

  map.measure();
  map.active = new Uint8Array(everyRow.length);
  for (const row of rows) map.active[row] = 1;
  map.colourOf = column ? (row) => column.colours[column.codes[row]] ?? GREY : (row) => level.groupsOf(row)[0]?.colour ?? GREY;
  const active = new Map(level.groups.filter(({ children }) => !children.length).map((group) => [group, level.rowsIn(group).filter((row) => map.active[row])]));
  const labelled = ranked([...active.keys()].filter((group) => active.get(group).length), (group) => active.get(group).length).slice(0, MAP_LABELS);
  map.labels = labelled.map((group) => ({ text: group.title, strong: true, ...densestPlace(active.get(group), page.maps[shownMap]) }));
  const words = filtersInForce().map(([, each]) => each).join("; ");
  map.heading = [page.title, `Base: ${counted(rows.length, page.noun)}${words && ` (${words})`}.${column ? ` Colour: ${column.title}.` : ""} Similar ones lie close together.`];
  showLegend(column);
  const [x, y, zoom] = (view.at ?? "").split("_").map(Number);
  if (view.at !== mapPlace()) [x, y, zoom].every(Number.isFinite) ? map.moveTo(x, y, clamp(zoom, 1, MAX_ZOOM)) : map.reset();
  if ((view.group ?? "") !== (map.group ?? view.group ?? "") && map.width && !view["in-view"]) map.reveal(rows);
  map.group = view.group ?? "";
  map.redraw();
  loadMapPictures();
}

/** Groups are named on the map itself. Any other colouring gets a key, which also filters. */
function showLegend(column) {
  const counts = column ? tally(column, matchingRows(column.key)) : [];
  const found = range(counts.length).filter((code) => counts[code]);
  const shown = column?.isOrdered ? spread(found, 12) : ranked(found, (code) => counts[code]).slice(0, LEGEND_ENTRIES);
  const entry = (code) => {
    const isChosen = view[column.key] === String(code);
    const choice = button(dot(column.colours[code]), () => go({ [column.key]: isChosen ? null : code }), { "aria-pressed": String(isChosen), "data-focus": String(code) });
    return filledNode(choice, {}, element("bdi", {}, shorten(column.names[code], 40)), element("span", { class: "muted" }, number(counts[code])));
  };
  keepingFocus(byId("legend"), () => fill(byId("legend"), ...shown.map(entry)));
  map.key = shown.map((code) => ({ text: column.names[code], colour: column.colours[code] }));
}
