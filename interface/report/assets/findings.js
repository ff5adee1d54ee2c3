// A `.save-svg` button downloads the chart of its `figure[data-save]`, as a file that needs no page.
{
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

  const standalone = (svg) => {
    const copy = inLightColours(() => styledCopy(svg));
    const box = svg.hasAttribute("viewBox") ? svg.viewBox.baseVal : svg.getBBox();
    const frame = { x: box.x - MARGIN, y: box.y - MARGIN, width: box.width + 2 * MARGIN, height: box.height + 2 * MARGIN };
    const paper = document.createElementNS(svg.namespaceURI, "rect");
    for (const [name, value] of Object.entries({ ...frame, fill: "#fff", stroke: "none" })) paper.setAttribute(name, value);
    copy.prepend(paper);
    copy.setAttribute("viewBox", Object.values(frame).join(" "));
    for (const side of ["width", "height"]) copy.setAttribute(side, 2 * frame[side]);
    // HTML allows these characters in a name, and XML does not.
    return new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g, "");
  };

  document.addEventListener("click", ({ target }) => {
    const figure = target.closest(".save-svg")?.closest("figure[data-save]");
    if (!figure) return;
    saveFile(`${figure.dataset.save.replace(/\.svg$/, "")}.svg`, "image/svg+xml", standalone(figure.querySelector("svg")));
  });
}
