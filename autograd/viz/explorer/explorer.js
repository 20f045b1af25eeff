// The explorer: a toolbar, breadcrumbs, one view and the details panel. `ask(key)` fetches records that are missing.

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
        jumps.map(([words, kind, key]) => button({ class: `gx-jump gx-${kind}`, title: words, onclick: () => this.go(key) }, `→ ${words}`)),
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

  // A record, or nothing if it cannot be had.
  async need(key) {
    if (key in this.records) return this.records[key];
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
      this.panel.hidden = true;
      this.canvas.show(view, view.layouts.map((layout) => this.records[layout]));
    }
    this.breadcrumbs.replaceChildren(...view.breadcrumbs.map(([group, title], i) => button(
      { class: "gx-link", "aria-current": group === key && "page", onclick: () => this.back(i) }, title)));
    this.closer.disabled = view.breadcrumbs.length === 1;
    this.note.textContent = this.note.title = view.breadcrumbs.length === 1 ? `${this.caption} ${view.note}` : view.note;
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
    if (await this.latest(key)) this.showPanel(nodePanel(key, this.records, (x) => this.go(x)), holding(key));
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
    this.canvas.focus();
    this.canvas.select(null);
    this.panel.hidden = true;
  }

  // Only these keys are taken. All others are the notebook's, and Escape hands it these too.
  press(event) {
    if (!isPlain(event)) return;
    const { canvas } = this;
    const [typing, reading] = [event.target === this.search.input, this.panel.contains(event.target)];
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
    // The browser itself presses buttons and scrolls the panel.
    if (action || /^(Enter| |Arrow.*)$/.test(event.key)) event.stopPropagation();
  }
}

function holding(key) {
  return (box) => box.node === key || box.members?.some(([member]) => member === key);
}
