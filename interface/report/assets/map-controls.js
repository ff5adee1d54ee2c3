/**
 * Lets a mouse, fingers and the keyboard work a `PointMap`.
 *
 * `describe(point)` gives a tooltip's children. `pick(point)` hears of a click, with null for empty space.
 */
function controlMap(root, map, { describe, pick }) {
  const { canvas } = map;
  const tooltip = root.querySelector(".tooltip");
  const pointers = new Map();
  let travelled = 0;
  let tapped = null;
  let scrolledAt = -Infinity;

  function point(index, x, y) {
    canvas.classList.toggle("pointing", index !== null);
    tooltip.hidden = index === null;
    if (index === null) return;
    tooltip.replaceChildren(...describe(index).filter(Boolean));
    const [width, height] = [tooltip.offsetWidth, tooltip.offsetHeight];
    tooltip.style.left = `${clamp(x + 14, 4, map.width - width - 4)}px`;
    tooltip.style.top = `${Math.max(4, y + height + 20 < map.height ? y + 16 : y - height - 12)}px`;
  }

  function drag(before, now, other) {
    travelled += Math.hypot(now.x - before.x, now.y - before.y);
    if (other) {
      const gap = (place) => Math.hypot(place.x - other.x, place.y - other.y) || 1;
      map.zoom(gap(now) / gap(before), other.x, other.y);
    } else if (travelled > 4 && map.view.zoom > 1) {
      // Until it is zoomed, the whole map is in sight, and a swipe belongs to the page.
      map.pan(now.x - before.x, now.y - before.y);
    }
  }

  const placeOf = (event) => ({ x: event.offsetX, y: event.offsetY });
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    travelled = pointers.size ? Infinity : 0;
    tapped = null;
    pointers.set(event.pointerId, placeOf(event));
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), placeOf(event)];
    if (!before) return point(event.pointerType === "touch" ? null : map.pointAt(now.x, now.y, 12), now.x, now.y);
    pointers.set(event.pointerId, now);
    drag(before, now, [...pointers.values()].find((place) => place !== now));
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelled <= 6) tapped = placeOf(event);
  });
  // Not at pointerup: a tap's click comes later, and would land on whatever picking had moved under the finger.
  canvas.addEventListener("click", () => {
    if (!tapped) return;
    const index = map.pointAt(tapped.x, tapped.y, 20);
    tapped = null;
    pick(index);
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => point(null));
  canvas.addEventListener("blur", () => point(null));
  document.addEventListener("pointerdown", () => point(null));

  // The wheel belongs to the page while the reader is scrolling past, or when the map cannot zoom out further.
  addEventListener("scroll", () => (scrolledAt = performance.now()), { passive: true });
  const wheel = (event) => {
    const passing = performance.now() - scrolledAt < 300 || (event.deltaY > 0 && map.view.zoom === 1);
    if (passing && !event.ctrlKey) return;
    event.preventDefault();
    point(null);
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    map.zoom(2 ** (-clamp(pixels, -200, 200) / 300), event.offsetX, event.offsetY);
  };
  canvas.addEventListener("wheel", wheel, { passive: false });

  const zooms = { in: () => map.zoom(1.6), out: () => map.zoom(1 / 1.6), reset: () => map.reset() };
  for (const button of root.querySelectorAll("button[data-zoom]")) button.addEventListener("click", zooms[button.dataset.zoom]);

  root.querySelector(".save-map").addEventListener("click", () => saveSvg("map", mapSvg(map)));

  const central = (reach) => map.pointAt(map.width / 2, map.height / 2, reach);
  const keys = {
    ArrowLeft: () => map.pan(24, 0),
    ArrowRight: () => map.pan(-24, 0),
    ArrowUp: () => map.pan(0, 24),
    ArrowDown: () => map.pan(0, -24),
    "+": zooms.in,
    "=": zooms.in,
    "-": zooms.out,
    0: zooms.reset,
    Enter: () => pick(central(Infinity)),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || hasModifier(event)) return;
    event.preventDefault();
    keys[event.key]();
    point(central(16), map.width / 2, map.height / 2);
  });
}
