// The Overview is drawn by the templates. This follows its links, and saves its charts as files that need no page.

const MARGIN = 16;
const INHERITED = ["fill", "fill-opacity", "stroke", "stroke-opacity", "stroke-width", "stroke-dasharray", "stroke-linecap", "stroke-linejoin", "font-family", "font-size", "font-weight", "text-anchor", "dominant-baseline"];
const OWN = { opacity: "1", "vector-effect": "none" };

/** The result of `read` under the page's light colours, whichever the screen shows. */
const inLightColours = (read) => {
  const { style } = document.documentElement;
  const before = style.cssText;
  style.cssText = [...document.styleSheets[0].cssRules].find((rule) => rule.selectorText === ":root").style.cssText;
  try {
    return read();
  } finally {
    style.cssText = before;
  }
};

/** A copy whose styles are attributes, since slide programs read little CSS. */
const styledCopy = (svg) => {
  const copy = svg.cloneNode(true);
  const copies = [copy, ...copy.querySelectorAll("*")];
  for (const [index, node] of [svg, ...svg.querySelectorAll("*")].entries()) {
    const [own, parent] = [node, node.parentElement].map((each) => getComputedStyle(each));
    for (const name of [...INHERITED, ...Object.keys(OWN)]) {
      const value = own.getPropertyValue(name);
      if (value !== (OWN[name] ?? (index && parent.getPropertyValue(name))) || node.hasAttribute(name)) copies[index].setAttribute(name, value);
    }
    copies[index].removeAttribute("class");
    copies[index].removeAttribute("style");
  }
  return copy;
};

/** The chart on white, with a margin. */
function standalone(svg) {
  const copy = inLightColours(() => styledCopy(svg));
  const box = svg.viewBox.baseVal;
  const frame = { x: box.x - MARGIN, y: box.y - MARGIN, width: box.width + 2 * MARGIN, height: box.height + 2 * MARGIN };
  copy.prepend(shape("rect", { ...frame, fill: "#fff", stroke: "none" }));
  return filledNode(copy, { viewBox: Object.values(frame).join(" "), width: 2 * frame.width, height: 2 * frame.height });
}

/** A trend has no value to filter by, so its rows are coloured by their dates. */
function visitFinding({ finding, broad, column, value }) {
  const level = broad ? sorting.levels[sorting.levels.indexOf(sorting.own) - 1] : sorting.own;
  const facet = facetColumns.find(({ title }) => title === column);
  const code = facet.names.indexOf(value);
  visitRows({ level: level.key, group: level.byName.get(finding)?.id ?? finding, colour: facet.key, [facet.key]: code < 0 ? null : code });
}

views.overview = { enter() {}, refresh() {} };

byId("overview").addEventListener("click", ({ target }) => {
  const control = target.closest("button");
  if (control?.matches(".save-svg")) {
    const figure = control.closest("figure[data-save]");
    saveSvg(figure.dataset.save, standalone(figure.querySelector("svg")));
  } else if (control?.matches("[data-finding]")) {
    visitFinding(control.dataset);
  } else if (control?.matches("[data-go]")) {
    const changes = Object.fromEntries(new URLSearchParams(control.dataset.go));
    (changes.view === "rows" ? visitRows : go)({ level: null, ...changes });
  }
});
