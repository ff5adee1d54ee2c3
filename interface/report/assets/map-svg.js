/** What a `PointMap` shows, as an SVG on white, with its key beneath. */
function mapSvg(map) {
  map.moving = clearTimeout(map.moving); // In motion, it draws only some of the points.
  map.draw();
  const { width, height, drawn } = map;
  const near = (value) => Math.round(10 * value) / 10;
  // Round caps make a dot of a line of no length, which is a quarter of the size of a circle.
  const layers = [...drawn.layers].map(([colour, places], index) => {
    const d = range(places.length / 2).map((at) => `M${near(places[2 * at])} ${near(places[2 * at + 1])}h.01`).join("");
    return d && shape("path", { d, stroke: index ? colour : "#e4e6e7", "stroke-opacity": 0.85, "stroke-width": near(2 * drawn.radii[index && 1]), "stroke-linecap": "round" });
  });
  const tiles = map.tiles.flatMap(({ index, x, y, width: side }) => {
    const square = (size) => ({ x: near(x - size / 2), y: near(y - size / 2), width: near(size), height: near(size) });
    return [shape("rect", { ...square(side - 1), fill: map.colourOf(index) }), shape("image", { ...square(side - 5), href: map.pictures.get(index).src })];
  });
  const labels = drawn.labels.flatMap(({ text, x, y, strong }) => {
    const place = { x: near(x), y: near(y + 4), "text-anchor": "middle", "font-weight": strong && 600 };
    return [shape("text", { ...place, stroke: "#fff", "stroke-width": 4.5, "stroke-linejoin": "round" }, text), shape("text", place, text)];
  });

  const across = Math.max(1, Math.floor((width - 16) / 160));
  const key = map.key.flatMap(({ text, colour }, index) => {
    const [x, y] = [20 + 160 * (index % across), height + 18 + 20 * Math.floor(index / across)];
    return [shape("circle", { cx: x, cy: y - 4, r: 4.5, fill: colour }), shape("text", { x: x + 10, y }, shorten(text, 22))];
  });
  const size = { width, height: height + (key.length && 12 + 20 * Math.ceil(map.key.length / across)) };
  const lettering = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 12, fill: "#1d2329" };
  const svg = shape("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}`, ...lettering }, shape("rect", { ...size, fill: "#fff" }));
  svg.append(...layers.filter(Boolean), ...tiles, ...labels, ...key);
  // HTML allows these characters in a name, and XML does not.
  return new XMLSerializer().serializeToString(svg).replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g, "");
}
