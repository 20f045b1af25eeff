// The tensor viewer: slices of a value and of its gradient as heat maps or images, and one entry.
// Each axis has a role. `cursor` is the index of the entry that is read out, and the block around
// it is what is fetched and drawn.

const ROLES = { index: "one at a time", tiles: "side by side", rows: "rows", columns: "columns", colour: "colour" };
const [MOST_SIDE, MOST_TILES, MOST_ENTRIES] = [512, 64, 2 ** 18]; // of one block

// A block from blocks.py, with typed arrays. A complex array has two parts.
function decoded({ start, shape, arrays }) {
  const typed = (text, bytes) => {
    const [letters, Kind] = [atob(text), bytes === 4 ? Float32Array : Float64Array];
    const raw = new Uint8Array(letters.length);
    for (let i = 0; i < raw.length; i += 1) raw[i] = letters.charCodeAt(i);
    return new Kind(raw.buffer);
  };
  const strides = shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1));
  return { start, shape, strides, arrays: arrays.map(({ bytes, parts }) => parts.map((x) => typed(x, bytes))) };
}

function numberText(x) {
  if (!Number.isFinite(x)) return Number.isNaN(x) ? "NaN" : `${x < 0 ? "−" : ""}∞`;
  const rounded = Number.isInteger(x) && Math.abs(x) < 1e15 ? x : Number(x.toPrecision(6));
  return (x && Math.abs(x) < 1e-4 ? rounded.toExponential() : String(rounded)).replace(/^-/, "−");
}

const upTo = (n) => Array.from({ length: n }, (_, i) => i);

class TensorViewer {
  // `fetch(ranges)` gives a block, or nothing. Without it, the `first` block is all that there is.
  constructor({ shape, axes, masked }, first, fetch, enlarge) {
    Object.assign(this, { masked, fetch, block: decoded(first), request: 0 });
    this.shape = fetch ? shape : this.block.shape;
    this.roles = axes.map(([, role], axis) => (role === "colour" && this.shape[axis] < shape[axis] ? "index" : role));
    this.cursor = shape.map(() => 0);
    this.controls = axes.map(([name], axis) => this.control(name, axis, shape[axis]));
    this.readout = html("p", { class: "gx-readout", "aria-live": "polite" });
    this.maps = html("div", {
      class: "gx-maps", tabindex: 0, role: "application",
      "aria-label": "Entries. Arrows move by one; Page Up and Page Down change the slice.",
      onkeydown: (event) => this.press(event), onpointerleave: () => this.read(this.cursor),
    });
    this.range = html("p", { class: "gx-note" });
    const cropped = this.shape.some((size, axis) => size < shape[axis]);
    this.element = html("div", { class: "gx-viewer" },
      html("div", { class: "gx-axes" }, this.controls.map((x) => x.element)),
      html("div", { class: "gx-readbar" }, this.readout, enlarge), this.maps, this.range,
      cropped && html("p", { class: "gx-note" }, `This page holds the first ${this.shape.join("×")}. The widget in a notebook shows all.`));
    this.update();
  }

  control(name, axis, size) {
    const number = html("input", {
      type: "number", min: 0, max: this.shape[axis] - 1, value: 0, "aria-label": name,
      oninput: () => number.value && this.moveTo(axis, Math.round(number.valueAsNumber)),
      onchange: () => { number.value = this.cursor[axis]; },
    });
    const possible = Object.keys(ROLES).filter((role) => role !== "colour" || [1, 3].includes(this.shape[axis]));
    const select = html("select", { "aria-label": `Layout of ${name}`, onchange: () => this.assign(axis, select.value) },
      possible.map((role) => html("option", { value: role }, ROLES[role])));
    return { number, select, element: html("div", {}, html("span", {}, name), number, html("span", { class: "gx-note" }, `of ${size}`), select) };
  }

  // Only "index" can be the role of several axes, so the axis that had this role gives it up.
  assign(axis, role) {
    const [other, old] = [role === "index" ? -1 : this.roles.indexOf(role), this.roles[axis]];
    if (other >= 0) this.roles[other] = old === "colour" ? "index" : old;
    this.roles[axis] = role;
    this.update();
  }

  moveTo(axis, position) {
    this.cursor[axis] = clamp(position, 0, this.shape[axis] - 1);
    this.update(axis);
  }

  press(event) {
    const slice = Math.max(this.roles.lastIndexOf("index"), this.roles.indexOf("tiles"));
    const [rows, columns] = ["rows", "columns"].map((role) => this.roles.indexOf(role));
    const [axis, step] = (isPlain(event) && {
      ArrowLeft: [columns, -1], ArrowRight: [columns, 1], ArrowUp: [rows, -1], ArrowDown: [rows, 1],
      PageUp: [slice, -1], PageDown: [slice, 1],
    }[event.key]) || [];
    if (!step) return;
    event.preventDefault();
    event.stopPropagation();
    if (axis >= 0) this.moveTo(axis, this.cursor[axis] + step);
  }

  // The start and the stop of each axis in the block that holds the cursor.
  ranges() {
    const steps = this.roles.map((role, axis) => (["index", "tiles"].includes(role) ? 1 : Math.min(this.shape[axis], MOST_SIDE)));
    const tiles = this.roles.indexOf("tiles");
    if (tiles >= 0) steps[tiles] = clamp(Math.floor(MOST_ENTRIES / steps.reduce((a, b) => a * b)), 4, MOST_TILES);
    return steps.map((step, axis) => {
      const start = this.cursor[axis] - (this.cursor[axis] % step);
      return [start, Math.min(start + step, this.shape[axis])];
    });
  }

  async update(typedAxis) {
    const [ranges, request] = [this.ranges(), ++this.request];
    this.controls.forEach(({ number, select }, axis) => {
      if (axis !== typedAxis || !number.matches(":focus")) number.value = this.cursor[axis];
      select.value = this.roles[axis];
    });
    const { start, shape } = this.block;
    if (ranges.some(([from, to], axis) => from < start[axis] || to > start[axis] + shape[axis])) {
      this.element.setAttribute("aria-busy", true);
      this.readout.textContent = "…";
      const block = await this.fetch(ranges);
      if (request !== this.request || !block) return;
      this.block = decoded(block);
    }
    this.element.removeAttribute("aria-busy");
    const layout = JSON.stringify([ranges, this.roles]);
    if (layout !== this.layout) this.draw(ranges);
    this.layout = layout;
    this.read(this.cursor);
  }

  offset(index) {
    return index.reduce((sum, i, axis) => sum + (i - this.block.start[axis]) * this.block.strides[axis], 0);
  }

  draw(ranges) {
    // A role that no axis has counts as an axis of length 1.
    const [tiles, rows, columns, colour] = ["tiles", "rows", "columns", "colour"].map((role) => {
      const axis = this.roles.indexOf(role);
      const [start, stop] = ranges[axis] ?? [0, 1];
      return { axis, start, size: stop - start, stride: this.block.strides[axis] ?? 0 };
    });
    Object.assign(this, { shown: { tiles, rows, columns, colour }, markers: [] });
    this.readout.classList.toggle("gx-channels", colour.size > 1); // room, so the maps stay put
    const origin = this.offset(ranges.map(([start]) => start));
    const pixels = upTo(rows.size).flatMap((i) => upTo(columns.size).map((j) => i * rows.stride + j * columns.stride));
    const aspect = clamp(columns.size / rows.size, 0.25, 12);
    const across = clamp(Math.ceil(Math.sqrt(tiles.size / aspect)), 1, tiles.size);
    const style = `--across:${across};--aspect:${aspect};--whole:${(aspect * across) / Math.ceil(tiles.size / across)}`;

    this.maps.replaceChildren(...this.block.arrays.map(([real, imaginary], which) => {
      const at = imaginary ? (k) => Math.hypot(real[k], imaginary[k]) : (k) => real[k];
      const slices = upTo(tiles.size).map((t) => upTo(colour.size).map((c) => (
        pixels.map((k) => at(origin + t * tiles.stride + k + c * colour.stride)))));
      const [least, most] = finiteRange(slices.flat());
      const peak = Math.max(-least, most);
      const isImage = colour.axis >= 0;
      const grid = slices.map((channels, t) => this.tile(
        isImage ? imagePixels(channels) : heatPixels(channels[0], peak, this.masked && !which), tiles.start + t));
      const scale = isImage
        ? html("div", { class: "gx-ends" }, "Each image spans its own range.")
        : html("div", { class: "gx-ends" }, html("span", { class: "gx-minus" }, least < 0 ? numberText(-Number(peak.toPrecision(3))) : "0"),
          html("span", { class: "gx-plus" }, numberText(Number(peak.toPrecision(3)))));
      const heading = `${which ? "gradient" : "value"}${imaginary ? ", absolute" : ""}`;
      return html("div", { style }, html("h4", {}, heading), html("div", { class: "gx-tiles" }, grid), scale);
    }));
    const partial = ranges.some(([from, to], axis) => this.roles[axis] !== "index" && to - from < this.shape[axis]);
    const written = ranges.map(([from, to], axis) => (this.roles[axis] === "index" ? from : `${from}:${to}`));
    this.range.textContent = partial ? `Shown: [${written.join(", ")}]. Type an index to see others.` : "";
  }

  tile(pixels, position) {
    const { tiles, rows, columns } = this.shown;
    const indexAt = (event) => {
      const [index, frame] = [[...this.cursor], canvas.getBoundingClientRect()];
      const along = ({ start, size }, share) => start + clamp(Math.floor(share * size), 0, size - 1);
      if (tiles.axis >= 0) index[tiles.axis] = position;
      if (rows.axis >= 0) index[rows.axis] = along(rows, (event.clientY - frame.top) / frame.height);
      if (columns.axis >= 0) index[columns.axis] = along(columns, (event.clientX - frame.left) / frame.width);
      return index;
    };
    const canvas = html("canvas", {
      width: columns.size, height: rows.size,
      onpointermove: (event) => this.element.hasAttribute("aria-busy") || this.read(indexAt(event)),
      onpointerdown: (event) => { this.cursor = indexAt(event); this.update(); },
    });
    canvas.getContext("2d").putImageData(new ImageData(pixels, columns.size), 0, 0);
    const marker = html("i", { style: `width:${100 / columns.size}%;height:${100 / rows.size}%` });
    this.markers.push([marker, position]);
    return html("div", { class: "gx-tile" }, canvas, marker);
  }

  // Write out the entry at an index, with all channels of a pixel, and mark its cell.
  read(index) {
    if (this.element.hasAttribute("aria-busy")) return;
    const { tiles, rows, columns, colour } = this.shown;
    const first = this.offset(index.map((i, axis) => (axis === colour.axis ? 0 : i)));
    const [value, gradient] = this.block.arrays.map(([real, imaginary]) => upTo(colour.size).map((c) => {
      const k = first + c * colour.stride;
      return numberText(real[k]) + (imaginary ? ` ${imaginary[k] < 0 ? "−" : "+"} ${numberText(Math.abs(imaginary[k]))}j` : "");
    }).join(", "));
    const written = index.map((i, axis) => (axis === colour.axis && colour.size > 1 ? ":" : i));
    this.readout.replaceChildren();
    filled(this.readout, {}, [html("span", { class: "gx-index" }, `[${written.join(", ")}]`), " = ",
      html("b", { class: "gx-entry" }, value), gradient && [html("br"), html("b", { class: "gx-nabla" }, `∇ ${gradient}`)]]);
    const percent = ({ axis, start, size }) => `${(100 * ((index[axis] ?? 0) - start)) / size}%`;
    for (const [marker, position] of this.markers) {
      marker.hidden = position !== (index[tiles.axis] ?? 0);
      Object.assign(marker.style, { left: percent(columns), top: percent(rows) });
    }
  }
}

function finiteRange(arrays) {
  let [least, most] = [Infinity, -Infinity];
  for (const array of arrays) {
    for (const x of array) if (Number.isFinite(x)) [least, most] = [Math.min(least, x), Math.max(most, x)];
  }
  return least <= most ? [least, most] : [0, 0];
}

// The colour of an entry, given as a share of the largest: blue below zero and orange above.
// The square root keeps small entries visible beside a large one, as in a causal attention map.
function heatColour(share, masked) {
  if (!Number.isFinite(share)) return masked ? [148, 163, 184, 255] : [220, 0, 160, 255];
  return [...(share < 0 ? [37, 99, 235] : [234, 88, 12]), Math.round(255 * Math.sqrt(Math.abs(share)))];
}

function heatPixels(entries, peak, masked) {
  const pixels = new Uint8ClampedArray(4 * entries.length);
  entries.forEach((x, k) => pixels.set(heatColour(x / (peak || 1), masked), 4 * k));
  return pixels;
}

// One channel is grey, and three are red, green and blue.
function imagePixels(channels) {
  const [least, most] = finiteRange(channels);
  const pixels = new Uint8ClampedArray(4 * channels[0].length);
  channels[0].forEach((_, k) => {
    const levels = upTo(3).map((c) => (255 * (channels[c % channels.length][k] - least)) / (most - least || 1));
    pixels.set(levels.every(Number.isFinite) ? [...levels, 255] : heatColour(NaN), 4 * k);
  });
  return pixels;
}
