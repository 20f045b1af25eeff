// The explorer: a toolbar, breadcrumbs, one view and the details panel. `ask(key)` fetches records
// that are missing; a saved page has them all, and no `ask`.

function isPlain(event) {
  return !event.ctrlKey && !event.metaKey && !event.altKey && (!event.shiftKey || "+/".includes(event.key));
}

class Explorer {
  constructor(parent, records, ask) {
    Object.assign(this, { records, ask, pending: new Map(), request: 0 });
    this.canvas = new Canvas((box) => this.activate(box));
    this.search = new Search(() => this.need("names"), (key) => this.go(key));
    this.breadcrumbs = html("nav", { class: "gx-breadcrumbs", "aria-label": "Where you are" });
    this.panel = html("div", { class: "gx-panel", hidden: true, role: "region", "aria-label": "Details", tabindex: 0 });
    this.note = html("span", { class: "gx-remark" });
    this.status = html("span", { class: "gx-status", role: "status" });
    const { caption, jumps, gradients } = records.start;
    const tool = (words, title, onclick) => button({ title, "aria-label": title, onclick }, words);
    this.closer = tool("⊟ Close", "Close this module (Backspace)", () => this.close());
    const colours = button({ "aria-pressed": "false", disabled: !gradients, onclick: () => {
      colours.setAttribute("aria-pressed", this.element.classList.toggle("gx-coloured"));
    } }, "Colour by gradient");
    this.element = html("div",
      { class: "glassgrad-explorer tex2jax_ignore mathjax_ignore", role: "group", "aria-label": "A computation graph",
        onkeydown: (event) => this.press(event) },
      html("div", { class: "gx-bar" }, this.search.element,
        jumps.map((jump) => this.jumpButton(...jump)),
        colours,
        tool("−", "Zoom out (−)", () => this.canvas.zoomBy(0.8)),
        tool("+", "Zoom in (+)", () => this.canvas.zoomBy(1.25)),
        tool("Fit", "Show the whole view (Home)", () => this.canvas.fit())),
      html("div", { class: "gx-bar" }, this.closer, this.breadcrumbs),
      html("div", { class: "gx-main" }, this.canvas.element, this.panel),
      html("div", { class: "gx-foot" }, this.status, this.note, this.canvas.legend));
    this.caption = `${caption} Click ⊞ to open, any other box for details.`;
    parent.append(this.element);
    this.ready = this.open("p0", () => false);
  }

  // Each click goes to the next of the nodes that have this mark.
  jumpButton(words, kind, keys) {
    let visited = 0;
    const count = html("b", {}, keys.length > 1 && `${keys.length} × `);
    const onclick = () => {
      const i = visited++ % keys.length;
      if (keys.length > 1) count.textContent = `${i + 1}/${keys.length} `;
      this.go(keys[i]);
    };
    return button({ class: `gx-jump gx-${kind}`, title: words, onclick }, "→ ", count, words);
  }

  // A page keeps the view and the node in its address, so that Back and reloading work.
  async followAddress() {
    const restore = async () => {
      const [view, node] = window.location.hash.slice(1).split("/");
      this.usesAddress = false;
      await this.open(this.records[view]?.boxes ? view : "p0", () => false);
      if (this.records[node]?.numbers) await this.inspect(node);
      else this.setPanelHidden(true);
      this.usesAddress = true;
    };
    window.addEventListener("popstate", restore);
    await restore();
  }

  // A new view is a new entry in the history. Another node in the same view replaces the entry.
  writeAddress(node) {
    if (!this.usesAddress) return;
    const [view] = this.canvas.view.breadcrumbs.at(-1);
    const isNew = view !== (window.location.hash.slice(1).split("/")[0] || "p0");
    window.history[isNew ? "pushState" : "replaceState"](null, "", `#${view}${node ? `/${node}` : ""}`);
  }

  // A record, or nothing if it cannot be had.
  async need(key) {
    if (key in this.records) return this.records[key];
    if (!this.ask) return undefined;
    if (!this.pending.has(key)) this.pending.set(key, this.ask(key));
    const slow = setTimeout(() => { this.status.textContent = "Waiting for the kernel…"; }, 400);
    try {
      Object.assign(this.records, await this.pending.get(key));
      this.status.textContent = "";
    } catch (error) {
      this.status.textContent = error.message;
    } finally {
      clearTimeout(slow);
      this.pending.delete(key);
    }
    return this.records[key];
  }

  // The same, but nothing if the user has asked for something else in the meantime.
  async latest(key) {
    const request = ++this.request;
    const record = await this.need(key);
    return request === this.request && record;
  }

  // Show a view, with the focus on the box that passes `test`.
  async open(key, test) {
    const view = await this.latest(key);
    if (!view) return;
    const hasFocus = this.element.matches(":focus-within");
    // The focused element is about to go, and a notebook would take the focus back.
    if (hasFocus) this.canvas.element.focus({ preventScroll: true });
    if (view !== this.canvas.view) {
      this.setPanelHidden(true);
      this.canvas.show(view, view.layouts.map((layout) => this.records[layout]));
    }
    this.breadcrumbs.replaceChildren(...view.breadcrumbs.map(([group, title], i) => button(
      { class: "gx-link", "aria-current": i === view.breadcrumbs.length - 1 && "page", onclick: () => this.back(i) }, title)));
    this.closer.disabled = view.breadcrumbs.length === 1;
    this.note.textContent = this.note.title = view.breadcrumbs.length === 1 ? `${this.caption} ${view.note}` : view.note;
    this.writeAddress();
    if (hasFocus) this.canvas.focus(this.canvas.find(test));
  }

  back(level) {
    const { breadcrumbs } = this.canvas.view;
    if (breadcrumbs[level]) this.open(breadcrumbs[level][0], (box) => box.group === breadcrumbs[level + 1]?.[0]);
  }

  close() {
    this.back(this.canvas.view.breadcrumbs.length - 2);
  }

  activate(box) {
    if (box.group) this.open(box.group, () => false);
    else if (box.node) this.inspect(box.node);
    else this.showPanel(bundlePanel(box, (key) => this.inspect(key)), (other) => other === box);
  }

  async go(key) {
    if (key.startsWith("p")) return this.open(key, () => false);
    if (!(await this.latest(key))) return undefined;
    const [, , group] = this.records[`m${key.slice(1)}`];
    await this.open(group, holding(key));
    return this.canvas.view === this.records[group] && this.inspect(key);
  }

  async inspect(key) {
    if (!(await this.latest(key))) return;
    this.showPanel(nodePanel(key, this), holding(key));
    this.writeAddress(key);
  }

  // Entries of a node for the tensor viewer. Blocks are large, so they are not kept.
  async block(node, ranges) {
    const key = node.replace(/^n\d+/, (own) => `b${own.slice(1)}:${ranges.map((range) => range.join("-"))}`);
    const block = await this.need(key);
    delete this.records[key];
    return block;
  }

  enlargeButton() {
    const toggle = button({ class: "gx-enlarge", "aria-pressed": String(this.element.matches(".gx-enlarged")), onclick: () => {
      toggle.setAttribute("aria-pressed", this.element.classList.toggle("gx-enlarged"));
    } }, "Enlarge");
    return toggle;
  }

  setPanelHidden(hidden) {
    this.panel.hidden = hidden;
    if (!hidden) return;
    this.element.classList.remove("gx-enlarged");
    this.canvas.select(null);
  }

  showPanel(contents, test) {
    if (this.panel.matches(":focus-within")) this.panel.focus({ preventScroll: true });
    const hide = button({ class: "gx-hide", title: "Hide the details (Backspace)", onclick: () => this.hidePanel() }, "✕");
    this.panel.replaceChildren();
    filled(this.panel, {}, [hide, contents]).hidden = false;
    this.panel.scrollTop = 0;
    this.canvas.select(this.canvas.find(test));
  }

  hidePanel() {
    this.setPanelHidden(true);
    this.canvas.focus();
    this.writeAddress();
  }

  // Only these keys are taken. All others are the notebook's, and Escape hands it these too.
  press(event) {
    if (!isPlain(event)) return;
    const { canvas } = this;
    const [typing, reading] = [event.target.matches("input, select"), this.panel.contains(event.target)];
    if (event.key === "Escape") this.element.closest(".jp-Cell")?.focus({ preventScroll: true });
    const move = (dx, dy) => !reading && (() => canvas.move(dx, dy));
    const action = !typing && {
      ArrowLeft: move(-1, 0), ArrowRight: move(1, 0), ArrowUp: move(0, -1), ArrowDown: move(0, 1),
      Backspace: () => (this.panel.hidden ? this.close() : this.hidePanel()),
      "+": () => canvas.zoomBy(1.25), "=": () => canvas.zoomBy(1.25), "-": () => canvas.zoomBy(0.8),
      Home: () => canvas.fit(),
      "/": () => this.search.input.focus(),
    }[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
    // The browser itself presses buttons, works menus and scrolls the panel.
    if (action || /^(Enter| |Arrow.*)$/.test(event.key) || (event.target.matches("select") && event.key !== "Escape")) event.stopPropagation();
  }
}

function holding(key) {
  return (box) => box.node === key || box.members?.some(([member]) => member === key);
}
