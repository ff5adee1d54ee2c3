const MAP_UNITS = 10_000;
const MAX_ZOOM = 64;
const POINTS_IN_MOTION = 15_000;

/** Draws the largest square in the middle of an image. */
function drawSquare(context, image, x, y, side) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const crop = Math.min(width, height);
  context.drawImage(image, (width - crop) / 2, (height - crop) / 2, crop, crop, x, y, side, side);
}

/**
 * Points on a canvas, with labels and pictures wherever there is room for them.
 *
 * Its owner sets the fields that the constructor lists, then calls `redraw`.
 */
class PointMap {
  constructor(root, points) {
    this.points = points; // x, y, x, y… in map units; -1 for an item that has no place.
    this.colourOf = () => "#888";
    this.active = null; // The points to show in colour, as a mask; null for all.
    this.labels = []; // { text, x, y, strong }, most important first.
    this.pictures = new Map(); // From a point to its image, most important first.
    this.key = []; // { text, colour }, for a saved map.
    this.heading = []; // A saved map's title and base.
    this.picked = null;
    this.onMove = () => {};

    this.canvas = root.querySelector("canvas");
    this.context = this.canvas.getContext("2d");
    this.placed = range(points.length / 2).filter((index) => points[2 * index] >= 0);
    this.tiles = [];
    this.drawn = {}; // The layers of points, their radii and the labels, as last drawn.
    this.measure();
    this.view = { x: MAP_UNITS / 2, y: MAP_UNITS / 2, zoom: 1 };
    new ResizeObserver(() => {
      this.measure();
      this.redraw();
    }).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  /** Finds the scale at which all the points just fit. */
  measure() {
    ({ clientWidth: this.width, clientHeight: this.height } = this.canvas);
    const reach = [MAP_UNITS / 8, MAP_UNITS / 8];
    for (const index of this.placed) {
      for (const axis of [0, 1]) reach[axis] = Math.max(reach[axis], Math.abs(this.points[2 * index + axis] - MAP_UNITS / 2));
    }
    this.fit = Math.max(1e-3, Math.min((this.width / 2 - 24) / reach[0], (this.height / 2 - 20) / reach[1]));
  }

  get scale() { return this.fit * this.view.zoom; }
  screenX(x) { return this.width / 2 + (x - this.view.x) * this.scale; }
  screenY(y) { return this.height / 2 + (y - this.view.y) * this.scale; }
  screenOf(index) { return [this.screenX(this.points[2 * index]), this.screenY(this.points[2 * index + 1])]; }
  isActive(index) { return !this.active || this.active[index] === 1; }

  inView(index) {
    const [x, y] = this.screenOf(index);
    return this.points[2 * index] >= 0 && x >= 0 && x <= this.width && y >= 0 && y <= this.height;
  }

  /** The picture at a place on the canvas, or else the nearest point within `reach` pixels. */
  pointAt(x, y, reach) {
    const tile = this.tiles.find((box) => Math.max(Math.abs(box.x - x), Math.abs(box.y - y)) <= box.width / 2);
    if (tile) return tile.index;
    let found = null;
    for (const index of this.placed) {
      const across = this.screenX(this.points[2 * index]) - x;
      const down = this.screenY(this.points[2 * index + 1]) - y;
      const distance = Math.sqrt(across * across + down * down) + (this.isActive(index) ? 0 : 4);
      if (distance < reach) [found, reach] = [index, distance];
    }
    return found;
  }

  moveTo(x, y, zoom) {
    this.view = { x: clamp(x, 0, MAP_UNITS), y: clamp(y, 0, MAP_UNITS), zoom };
    this.canvas.classList.toggle("zoomed", zoom > 1);
    this.canvas.dataset.zoom = zoom.toFixed(2);
    clearTimeout(this.moving);
    this.moving = setTimeout(() => {
      this.moving = 0;
      this.redraw();
    }, 150);
    this.onMove();
    this.redraw();
  }

  reset() { this.moveTo(MAP_UNITS / 2, MAP_UNITS / 2, 1); }
  pan(across, down) { this.moveTo(this.view.x - across / this.scale, this.view.y - down / this.scale, this.view.zoom); }

  /** If most of these points are out of sight, goes to them. It zooms no further in. */
  reveal(indices) {
    const placed = indices.filter((index) => this.points[2 * index] >= 0);
    if (2 * placed.filter((index) => this.inView(index)).length >= placed.length) return;
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
      const places = Float32Array.from(placed, (index) => this.points[2 * index + axis]).sort();
      const strays = Math.floor(places.length / 20);
      return [places[strays], places.at(-1 - strays)];
    });
    const zoom = Math.min(this.view.zoom, (0.8 * Math.min(this.width / (right - left), this.height / (bottom - top))) / this.fit);
    if (zoom <= 1) this.reset();
    else this.moveTo((left + right) / 2, (top + bottom) / 2, zoom);
  }

  /** Zooms so that what lies under (x, y) stays there. */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const zoom = Math.min(this.view.zoom * factor, MAX_ZOOM);
    if (zoom <= 1) return this.reset();
    const shift = 1 / this.scale - 1 / (this.fit * zoom);
    this.moveTo(this.view.x + (x - this.width / 2) * shift, this.view.y + (y - this.height / 2) * shift, zoom);
  }

  /** Slides the points to new places, which shows where each one went. */
  slideTo(points) {
    const [from, began] = [this.points, performance.now()];
    const instant = matchMedia("(prefers-reduced-motion: reduce)").matches;
    cancelAnimationFrame(this.sliding);
    const step = () => {
      const time = instant ? 1 : Math.min(1, (performance.now() - began) / 600);
      const eased = time * time * (3 - 2 * time);
      this.points = time === 1 ? points : from.map((start, index) => start + (points[index] - start) * eased);
      this.sliding = time === 1 ? 0 : requestAnimationFrame(step);
      this.measure();
      this.draw();
      if (time === 1) this.onMove();
    };
    step();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
    });
  }

  draw() {
    const { canvas, context } = this;
    if (!this.width) return; // It is out of sight.
    const ratio = Math.min(devicePixelRatio, 2);
    [canvas.width, canvas.height] = [this.width * ratio, this.height * ratio];
    context.scale(ratio, ratio);
    const style = getComputedStyle(canvas);
    const [ink, panel, faded] = ["--ink", "--panel", "--edge"].map((name) => style.getPropertyValue(name));
    const radiusFor = (count) => Math.min(clamp(Math.sqrt((this.width * this.height) / (count + 1)) / 5.5, 0.7, 4.5) * this.view.zoom ** 0.4, 6);
    // A few active points among many are drawn larger, or they would be lost.
    const fadedRadius = radiusFor(this.placed.length);
    const radius = Math.max(fadedRadius, Math.min(3, radiusFor(this.active?.reduce((sum, on) => sum + on, 0) ?? Infinity) / 2));
    this.drawPoints([fadedRadius, radius], faded);
    this.drawPictures();
    if (!this.sliding) this.drawLabels(ink, panel, style.fontFamily);
    if (this.picked !== null && this.points[2 * this.picked] >= 0) {
      context.beginPath();
      context.arc(...this.screenOf(this.picked), radius + 4, 0, 2 * Math.PI);
      Object.assign(context, { strokeStyle: ink, lineWidth: 2 });
      context.stroke();
    }
  }

  drawPoints(radii, faded) {
    const { context } = this;
    const margin = radii[1];
    // Changing the colour is slow, so points are drawn colour by colour, the faded ones first.
    const layers = new Map([[faded, []]]);
    for (const index of this.placed) {
      const x = this.screenX(this.points[2 * index]);
      const y = this.screenY(this.points[2 * index + 1]);
      if (x < -margin || y < -margin || x > this.width + margin || y > this.height + margin) continue;
      const colour = this.isActive(index) ? this.colourOf(index) : faded;
      if (!layers.has(colour)) layers.set(colour, []);
      layers.get(colour).push(x, y);
    }
    this.drawn = { layers, radii, labels: [] };
    // While the map moves, a share of a great many points stands in for them all.
    const visible = [...layers.values()].reduce((count, places) => count + places.length / 2, 0);
    const stride = this.moving || this.sliding ? Math.ceil(visible / POINTS_IN_MOTION) : 1;
    for (const [colour, places] of layers) {
      const radius = radii[colour === faded ? 0 : 1];
      Object.assign(context, { fillStyle: colour, globalAlpha: colour === faded ? 0.4 : 0.8 });
      for (let at = 0; at < places.length; at += 2 * stride) {
        if (radius < 1.3) {
          // Too small to look round, and there are very many: squares are far quicker.
          context.fillRect(places[at] - radius, places[at + 1] - radius, 2 * radius, 2 * radius);
        } else {
          context.beginPath();
          context.arc(places[at], places[at + 1], radius, 0, 2 * Math.PI);
          context.fill();
        }
      }
    }
    context.globalAlpha = 1;
  }

  /** Adds a box to `taken` if it is on the canvas and overlaps none of them. */
  claim(taken, box) {
    const outside = box.x < 0 || box.y < 0 || box.x > this.width || box.y > this.height;
    const overlaps = (other) =>
      Math.abs(other.x - box.x) < (other.width + box.width) / 2 && Math.abs(other.y - box.y) < (other.height + box.height) / 2;
    return !outside && !taken.some(overlaps) && taken.push(box) > 0;
  }

  drawPictures() {
    const side = Math.min(clamp(this.width / 18, 28, 40) * this.view.zoom ** 0.45, 96);
    this.tiles = [];
    for (const [index, image] of this.pictures) {
      const [x, y] = this.screenOf(index);
      if (!this.isActive(index) || !image.naturalWidth) continue;
      if (!this.claim(this.tiles, { index, x, y, width: side + 1, height: side + 1 })) continue;
      this.context.fillStyle = this.colourOf(index);
      this.context.fillRect(x - side / 2, y - side / 2, side, side);
      drawSquare(this.context, image, x - side / 2 + 2, y - side / 2 + 2, side - 4);
    }
  }

  drawLabels(ink, panel, font) {
    const { context } = this;
    const taken = [];
    const most = Math.max(8, (this.width * this.height * Math.min(this.view.zoom, 3)) / 20_000);
    Object.assign(context, { textAlign: "center", textBaseline: "middle", fillStyle: ink, strokeStyle: panel, lineWidth: 4.5, lineJoin: "round" });
    for (const label of this.labels) {
      if (taken.length >= most) break;
      const [centre, middle] = [this.screenX(label.x), this.screenY(label.y)];
      if (label.x < 0 || centre < 0 || centre > this.width) continue;
      const text = shorten(label.text, this.width < 500 ? 24 : 36);
      context.font = `${label.strong ? "600 12px" : "11.5px"} ${font}`;
      const width = context.measureText(text).width + 10;
      const x = clamp(centre, width / 2 + 2, this.width - width / 2 - 2);
      const y = [middle - 11, middle + 13].find((y) => this.claim(taken, { x, y, width: width + 6, height: 22 }));
      if (y === undefined) continue;
      this.drawn.labels.push({ text, x, y, strong: label.strong });
      context.strokeText(text, x, y);
      context.fillText(text, x, y);
    }
  }
}
