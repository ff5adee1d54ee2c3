// A bar chart of the largest clusters. It holds its own title, so that it can be saved for a slide.

const BARS = 10;

function showSizes() {
  const [svg, level] = [byId("sizes").querySelector("svg"), shownLevel()];
  const { width } = svg.getBoundingClientRect();
  if (!width) return;
  const groups = level.cards.slice(0, BARS).map(({ id }) => id);
  const pen = element("canvas").getContext("2d");
  pen.font = `13px ${getComputedStyle(svg).fontFamily}`;
  const measure = (text) => pen.measureText(text).width;
  const fitted = (text, room) => {
    let length = Math.min(text.length, 100);
    while (length > 2 && measure(shorten(text, length)) > room) length -= 1;
    return shorten(text, length);
  };
  const figure = (group) => `${number(level.sizes[group])} · ${shareOf(level.sizes[group])}`;

  // Where there is no room beside the bars, their names stand above them.
  const stacked = width < 520;
  const [top, step] = [34, stacked ? 36 : 25];
  const names = groups.map((group) => fitted(level.names[group], stacked ? width : 0.35 * width));
  const left = stacked ? 0 : Math.max(...names.map(measure)) + 12;
  const scale = (width - left - measure(figure(groups[0])) - 10) / (level.sizes[groups[0]] || 1);
  const bars = groups.flatMap((group, index) => {
    const [y, length] = [top + step * index, Math.max(1, Math.round(scale * level.sizes[group]))];
    const [middle, thickness] = stacked ? [y + 21, 10] : [y + 8, 16];
    return [
      shape("text", { class: "label", x: stacked ? 0 : left - 10, y: stacked ? y + 11 : middle + 4.5, "text-anchor": stacked ? "start" : "end" }, names[index]),
      shape("rect", { x: left, y: middle - thickness / 2, width: length, height: thickness, rx: 2, fill: level.colours[group] }),
      shape("text", { x: left + length + 8, y: middle + 4.5 }, figure(group)),
    ];
  });
  const title = groups.length < level.names.length ? `The ${groups.length} largest of ${number(level.names.length)} clusters` : "Clusters by size";
  const note = !stacked && shape("text", { x: width, y: 15, "text-anchor": "end" }, `Share of ${counted(data.total, data.noun)}`);
  svg.setAttribute("viewBox", `0 0 ${width} ${top + step * groups.length}`);
  svg.setAttribute("aria-label", title);
  svg.replaceChildren(shape("text", { class: "heading", y: 15 }, title), note || "", ...bars);
}

addEventListener("resize", showSizes);
