const MAP_HEADING = 52;

/** What a `PointMap` shows, as an SVG on white, with its title above and its key beneath. */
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
    return [shape("rect", { ...square(side - 1), fill: map.colourOf(index) }), shape("image", { ...square(side - 5), href: squareUrl(map.pictures.get(index)) })];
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
  const size = { width, height: MAP_HEADING + height + (key.length && 12 + 20 * Math.ceil(map.key.length / across)) };
  const lettering = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 12, fill: "#1d2329" };
  const [title, base] = map.heading.map((text) => shorten(text, Math.floor(width / 7)));
  return shape(
    "svg",
    { ...size, viewBox: `0 0 ${size.width} ${size.height}`, ...lettering },
    shape("rect", { ...size, fill: "#fff" }),
    shape("g", { transform: `translate(0 ${MAP_HEADING})` }, ...layers, ...tiles, ...labels, ...key),
    shape("text", { x: 16, y: 24, "font-size": 14, "font-weight": 600 }, title),
    shape("text", { x: 16, y: 42, fill: "#5f6b76" }, base),
  );
}

/** The middle of an image, as a data URL. A served image's own address would hold the review's token. */
function squareUrl(image) {
  const canvas = element("canvas", { width: 128, height: 128 });
  drawSquare(canvas.getContext("2d"), image, 0, 0, 128);
  return canvas.toDataURL("image/jpeg", 0.8);
}
