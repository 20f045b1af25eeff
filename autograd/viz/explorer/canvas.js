// One view: its boxes and arrows, panning, zooming, and the colours of the gradients' sizes.

const LEAST_ZOOM = 0.85; // at which a view opens: its 13 px are still 11
const STOPS = 4; // from cold to hot; the style sheet has them for each theme

function rampColour(share) {
  const at = clamp(share, 0, 0.999) * (STOPS - 1);
  const low = Math.floor(at);
  return `color-mix(in oklab, var(--heat${low}), var(--heat${low + 1}) ${Math.round(100 * (at - low))}%)`;
}

class Canvas {
  constructor(activate) {
    this.activate = activate;
    this.sheet = html("div", { class: "gx-sheet" });
    this.extent = html("div", { class: "gx-extent" }, this.sheet);
    this.element = html("div", { class: "gx-canvas", tabindex: -1 }, this.extent);
    this.legend = html("span", { class: "gx-legend" });
    this.buttons = [];
    this.element.addEventListener("pointerdown", (event) => this.drag(event));
    this.element.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls, as everywhere
      event.preventDefault();
      this.zoomBy(2 ** clamp(-event.deltaY / 150, -0.25, 0.25), [event.clientX, event.clientY]);
    }, { passive: false });
    // A notebook attaches its outputs after they are made, and may resize them at any time.
    this.watcher = new ResizeObserver(() => this.view && !this.zoomed && this.arrange());
    this.watcher.observe(this.element, { box: "border-box" });
  }

  show(view, layouts) {
    Object.assign(this, { view, layouts, zoomed: false, current: null });
    this.buttons = view.boxes.map((box, i) => this.box(box, i));
    this.arrows = svg("svg", { "aria-hidden": true });
    this.sheet.replaceChildren(this.arrows, ...this.buttons);
    this.colour();
    this.arrange();
    this.element.scrollTo(0, 0);
  }

  box(box, i) {
    const kinds = ["gx-box", `gx-${box.role}`, box.stack && "gx-stack", box.nonfinite && "gx-nonfinite"];
    return button(
      {
        class: kinds.filter(Boolean).join(" "),
        title: [box.title, box.note].filter(Boolean).join("\n"),
        tabindex: i ? -1 : 0,
        onclick: () => this.dragged || this.activate(box),
        onfocus: () => this.rove(i),
      },
      html("span", { class: "gx-title" }, box.group && html("i", { "aria-label": "open" }, "⊞ "), box.title),
      box.note && html("span", { class: "gx-note" }, box.note),
      html("span", {}, box.value, box.gradient && html("b", { class: "gx-nabla" }, `  ∇ ${box.gradient}`)),
      (box.marks ?? []).map(([words, kind]) => html("span", { class: `gx-banner gx-${kind}` }, words)),
    );
  }

  arrange() {
    const room = [this.element.offsetWidth || 800, this.element.offsetHeight || 480];
    const plan = (this.plan = fitted(this.layouts, room));
    plan.boxes.forEach(([x, y, width, height], i) => Object.assign(this.buttons[i].style, {
      left: `${x - width / 2}px`, top: `${y - height / 2}px`, width: `${width}px`, height: `${height}px`,
    }));
    this.arrows.replaceChildren(...this.view.arrows.map(([, , words, tracked], i) => {
      const [line, label] = [plan.lines[i], plan.labels[i]];
      const [x, y] = line.at(-1);
      const [x0, y0] = line.findLast(([a, b]) => Math.hypot(x - a, y - b) > 6) ?? line[0];
      const turn = `translate(${x} ${y}) rotate(${(Math.atan2(y - y0, x - x0) * 180) / Math.PI})`;
      return svg("g", {},
        svg("polyline", { points: line.join(" "), "stroke-dasharray": !tracked && "4 3" }),
        svg("path", { d: "M0 0L-8 -4V4Z", transform: turn }),
        label && svg("text", { x: label[0], y: label[1] + 4, class: words.includes("×") && "gx-slope" }, words));
    }));
    this.zoomTo(clamp(this.wholeZoom(), LEAST_ZOOM, 1.1));
    if (this.current) this.reveal(this.current);
  }

  wholeZoom() {
    const [width, height] = this.plan.size;
    return Math.min((this.element.offsetWidth - 1) / width, (this.element.offsetHeight - 1) / height);
  }

  zoomTo(zoom) {
    this.zoom = zoom;
    const [width, height] = this.plan.size;
    Object.assign(this.sheet.style, { transform: `scale(${zoom})`, width: `${width}px`, height: `${height}px` });
    Object.assign(this.extent.style, { width: `${width * zoom}px`, height: `${height * zoom}px` });
  }

  // The point under the pointer, or else the middle, stays where it is.
  zoomBy(factor, pointer) {
    const frame = this.element.getBoundingClientRect();
    const [x, y] = pointer ?? [frame.left + frame.width / 2, frame.top + frame.height / 2];
    const before = this.extent.getBoundingClientRect();
    this.zoomed = true;
    this.zoomTo(clamp(this.zoom * factor, 0.15, 4));
    const after = this.extent.getBoundingClientRect();
    const grown = after.width / before.width;
    this.element.scrollBy(after.left + (x - before.left) * grown - x, after.top + (y - before.top) * grown - y);
  }

  fit() {
    this.arrange();
    this.zoomed = this.wholeZoom() < LEAST_ZOOM;
    if (this.zoomed) this.zoomTo(this.wholeZoom());
  }

  drag(start) {
    if (start.button || start.pointerType === "touch") return; // a finger scrolls by itself
    const [{ scrollLeft, scrollTop, clientWidth, clientHeight }, over] = [this.element, new AbortController()];
    if (start.target === this.element && (start.offsetX > clientWidth || start.offsetY > clientHeight)) return;
    window.addEventListener("pointermove", (event) => {
      const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
      this.dragged ||= Math.hypot(dx, dy) > 5;
      if (this.dragged) this.element.scrollTo(scrollLeft - dx, scrollTop - dy);
    }, over);
    window.addEventListener("pointerup", () => {
      over.abort();
      setTimeout(() => { this.dragged = false; }); // after the click that ends the drag
    }, over);
  }

  // Only the view moves: scrollIntoView() would drag the whole notebook along.
  reveal(element) {
    const [frame, box] = [this.element, element].map((x) => x.getBoundingClientRect());
    const way = (from, to) => (box[from] < frame[from] || box[to] > frame[to] - 14
      ? (box[from] + box[to] - frame[from] - frame[to]) / 2 : 0);
    this.element.scrollBy(way("left", "right"), way("top", "bottom"));
  }

  rove(index) {
    this.buttons.forEach((x, i) => { x.tabIndex = i === index ? 0 : -1; });
  }

  focus(target = this.buttons.find((x) => x.tabIndex === 0)) {
    target.focus({ preventScroll: true });
    this.reveal((this.current = target));
  }

  find(test) {
    return this.buttons[this.view.boxes.findIndex(test)];
  }

  select(target) {
    for (const x of this.buttons) x.classList.toggle("gx-selected", x === target);
    if (target) this.reveal((this.current = target));
  }

  // To the nearest box in a direction, or at the end of a column to the next one in order.
  move(dx, dy) {
    const from = this.buttons.findIndex((x) => x.tabIndex === 0);
    if (this.buttons[from] !== this.element.getRootNode().activeElement) return this.focus();
    const [x0, y0] = this.plan.boxes[from];
    const costs = this.plan.boxes.map(([x, y]) => {
      const ahead = (x - x0) * dx + (y - y0) * dy;
      return ahead > 10 ? ahead + 2 * Math.abs((x - x0) * dy + (y - y0) * dx) : Infinity;
    });
    const least = Math.min(...costs);
    return this.focus(this.buttons[least < Infinity ? costs.indexOf(least) : from + dx + dy]);
  }

  // The scale spans at least four powers of ten, so that small differences look small.
  colour() {
    const known = this.view.boxes.flatMap((box) => box.sizes).filter(Number.isFinite);
    const most = Math.ceil(known.length ? Math.max(...known) : 0);
    const least = Math.min(Math.floor(Math.min(...known)), most - 4);
    const shade = (size) => ({ zero: "var(--zero)", bad: "var(--bad)" })[size] ?? rampColour((size - least) / (most - least));
    const strip = (colours) => `linear-gradient(to right, ${[colours[0], ...colours].join()})`;
    this.view.boxes.forEach((box, i) => {
      const colours = box.sizes.filter((size) => size !== null).map(shade);
      this.buttons[i].style.setProperty("--size", colours.length ? strip(colours) : "none");
    });
    const power = (n) => `1e${n}`.replace("-", "−");
    const bar = html("i", { style: `background:${strip([0, 1 / 3, 2 / 3, 1].map(rampColour))}` });
    this.legend.replaceChildren(`rms of ∇: ${power(least)}`, bar, power(most), html("i", { class: "gx-zero" }), "0");
  }
}
