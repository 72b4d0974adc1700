// The map: points written straight into a pixel buffer, which stays smooth at a million items.

class ItemMap {
  static EXTENT = 30000; // of the coordinates in the data
  static REACH = 18; // pixels from the pointer in which an item is found

  constructor(canvas, { onHover, onPick }) {
    Object.assign(this, { canvas, onHover, onPick, context: canvas.getContext("2d") });
    this.colours = new Uint32Array(itemCount);
    this.isLit = new Uint8Array(itemCount);
    this.pointers = new Map();
    this.labels = [];
    this.marked = null;
    new ResizeObserver(() => this.resize()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
    canvas.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.hover(null);
    });
  }

  // Colour the items by cluster, and fade all but the rows that are `lit`, if any are given.
  show(lit) {
    const opaque = clusters.map(({ colour }) => {
      const [r, g, b] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
      return new Uint32Array(Uint8Array.of(r, g, b, 255).buffer)[0];
    });
    for (let row = 0; row < itemCount; row++) this.colours[row] = opaque[clusterOf(row).column];
    this.isLit.fill(lit ? 0 : 1);
    for (const row of lit ?? []) this.isLit[row] = 1;
    this.litCount = lit?.length ?? itemCount;
    const named = clusters.filter(({ rows }) => rows.some((row) => this.isLit[row]));
    this.labels = named.map((cluster) => ({ cluster, row: (cluster.centre ??= middle(cluster.rows)) }));
    this.hover(null);
    this.redraw();
  }

  resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    Object.assign(this, { width, height, ratio: Math.min(devicePixelRatio, 2) });
    this.canvas.width = Math.round(width * this.ratio);
    this.canvas.height = Math.round(height * this.ratio);
    this.image = this.context.createImageData(this.canvas.width, this.canvas.height);
    this.fit();
  }

  fit() {
    const [wide, tall] = [data.x, data.y].map((values) => {
      return 2 * values.reduce((most, value) => Math.max(most, value - ItemMap.EXTENT / 2), 1);
    });
    this.scale = this.wholeScale = 0.88 * Math.min(this.width / wide, this.height / tall);
    this.left = (this.width - this.scale * ItemMap.EXTENT) / 2;
    this.top = (this.height - this.scale * ItemMap.EXTENT) / 2;
    this.redraw();
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.wholeScale / 2), this.wholeScale * 200);
    this.left = x - ((x - this.left) * scale) / this.scale;
    this.top = y - ((y - this.top) * scale) / this.scale;
    this.scale = scale;
    this.hover(null);
    this.redraw();
  }

  place(row) {
    return [this.left + this.scale * data.x[row], this.top + this.scale * data.y[row]];
  }

  nearest(x, y) {
    let [best, least] = [null, ItemMap.REACH ** 2];
    for (let row = 0; row < itemCount; row++) {
      const dx = this.left + this.scale * data.x[row] - x;
      const dy = this.top + this.scale * data.y[row] - y;
      // An item that stands out, or has a picture, wins over one that is a little nearer.
      const handicap = (this.isLit[row] ? 0 : 100) + (data.pictures && !data.pictures[row] ? 30 : 0);
      const distance = dx * dx + dy * dy + handicap;
      if (distance < least) [best, least] = [row, distance];
    }
    return best;
  }

  hover(row) {
    this.mark(row);
    this.onHover(row);
  }

  mark(row) {
    if (row !== this.marked) this.redraw(false);
    this.marked = row;
  }

  wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    this.zoom(Math.exp(-pixels / 400), event.offsetX, event.offsetY);
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    this.travel = this.pointers.size > 1 ? Infinity : 0;
  }

  move({ pointerId, offsetX: x, offsetY: y }) {
    if (!this.pointers.has(pointerId)) return this.hover(this.nearest(x, y));
    const [oldX, oldY] = this.pointers.get(pointerId);
    const other = [...this.pointers].find(([id]) => id !== pointerId)?.[1];
    this.pointers.set(pointerId, [x, y]);
    this.travel += Math.hypot(x - oldX, y - oldY);
    this.left += (x - oldX) / this.pointers.size;
    this.top += (y - oldY) / this.pointers.size;
    if (!other) return this.zoom(1);
    const span = (fromX, fromY) => Math.hypot(fromX - other[0], fromY - other[1]) || 1;
    this.zoom(span(x, y) / span(oldX, oldY), (x + other[0]) / 2, (y + other[1]) / 2);
  }

  release(event) {
    if (!this.pointers.delete(event.pointerId) || this.travel > 5) return;
    const row = this.nearest(event.offsetX, event.offsetY);
    this.onPick(row);
    this.hover(row);
  }

  redraw(withPoints = true) {
    this.isStale ||= withPoints;
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (!this.image) return;
      if (this.isStale) this.drawPoints();
      this.isStale = false;
      this.context.putImageData(this.image, 0, 0);
      this.drawOverlay();
    });
  }

  drawPoints() {
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const radius = (count) => {
      const size = Math.sqrt((this.width * this.height) / count) / 4.5;
      return this.ratio * Math.min(Math.max(size * (this.scale / this.wholeScale) ** 0.6, 0.7), 4.5);
    };
    const faded = new Uint32Array(Uint8Array.of(140, 150, 165, 50).buffer)[0];
    if (this.litCount < itemCount) this.stamp(pixels, 0, radius(itemCount), faded);
    this.stamp(pixels, 1, radius(Math.sqrt(itemCount * (this.litCount || 1))));
  }

  stamp(pixels, isLit, radius, colour) {
    const { width, height } = this.image;
    const edge = Math.floor(radius);
    const disc = [];
    for (let down = -edge; down <= edge; down++) {
      for (let across = -edge; across <= edge; across++) {
        if (down * down + across * across <= radius * (radius + 0.7)) disc.push(down * width + across);
      }
    }
    const [scale, left, top] = [this.scale, this.left, this.top].map((n) => n * this.ratio);
    for (let row = 0; row < itemCount; row++) {
      if (this.isLit[row] !== isLit) continue;
      const x = Math.floor(left + scale * data.x[row]);
      const y = Math.floor(top + scale * data.y[row]);
      if (x < edge || y < edge || x >= width - edge || y >= height - edge) continue;
      const value = colour ?? this.colours[row];
      for (let i = 0; i < disc.length; i++) pixels[y * width + x + disc[i]] = value;
    }
  }

  // Names go on the largest clusters first, wherever there is still room.
  drawOverlay() {
    const { context } = this;
    const style = getComputedStyle(this.canvas);
    const [ink, paper] = ["--ink", "--card"].map((name) => style.getPropertyValue(name));
    context.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineWidth: 2 });
    context.font = `600 12px ${style.fontFamily}`;
    const taken = [];
    for (const { cluster, row } of this.labels) {
      const text = shorten(nameOf(cluster), clusters.length > 12 ? 22 : 44);
      const half = context.measureText(text).width / 2;
      const [rawX, rawY] = this.place(row);
      if (rawX < 0 || rawX > this.width) continue;
      const x = Math.min(Math.max(rawX, half + 4), this.width - half - 4);
      const beside = taken.filter((box) => Math.abs(box.x - x) < box.half + half + 14);
      const isFree = (y) => beside.every((box) => Math.abs(box.y - y) >= 26);
      const y = [rawY, rawY - 16, rawY + 16].find(isFree);
      if (y === undefined) continue;
      taken.push({ x, y, half });
      Object.assign(context, { fillStyle: paper, globalAlpha: 0.72 });
      context.beginPath();
      context.roundRect(x - half - 4, y - 9, 2 * half + 8, 17, 5);
      context.fill();
      Object.assign(context, { fillStyle: ink, globalAlpha: 1 });
      context.fillText(text, x, y);
    }
    if (this.marked === null) return;
    context.strokeStyle = ink;
    context.beginPath();
    context.arc(...this.place(this.marked), 7, 0, 2 * Math.PI);
    context.stroke();
  }
}

// The row nearest to the median place, which lies in the cluster even when that is in pieces.
function middle(rows) {
  const some = rows.filter((_, i) => i % Math.ceil(rows.length / 300) === 0);
  const [x, y] = [data.x, data.y].map((values) => {
    return some.map((row) => values[row]).sort((a, b) => a - b)[some.length >> 1];
  });
  const distance = (row) => Math.hypot(data.x[row] - x, data.y[row] - y);
  return some.reduce((best, row) => (distance(row) < distance(best) ? row : best));
}

function shorten(name, limit) {
  if (name.length <= limit) return name;
  const comma = name.lastIndexOf(", ", limit);
  return comma > 0 ? name.slice(0, comma) : `${name.slice(0, limit)}…`;
}
