// The search field. `index` gives [name, detail, key] for all that has a name; `go` takes a key.

class Search {
  constructor(index, go) {
    Object.assign(this, { index, go, found: [], at: 0 });
    this.input = html("input", {
      type: "text", role: "combobox", placeholder: "Search by name", "aria-label": "Search by name",
      spellcheck: "false", autocomplete: "off",
      oninput: () => { this.updated = this.update(); },
      onblur: () => this.list.replaceChildren(),
      onkeydown: (event) => this.press(event),
    });
    this.list = html("div", {
      class: "gx-found", role: "listbox", onmousedown: (event) => event.preventDefault(),
      onscroll: () => this.list.scrollTop + 2 * this.list.clientHeight > this.list.scrollHeight && this.extend(),
    });
    this.element = html("div", { class: "gx-search" }, this.input, this.list);
  }

  // Whole names come first, then their ends, then parts; every word must be there.
  async update() {
    const entries = await this.index();
    if (!entries) return; // the status line says why
    const query = this.input.value.trim().toLowerCase();
    const rank = (name) => [name === query, name.endsWith(`.${query}`), name.includes(query), true].indexOf(true);
    this.found = !query ? [] : entries
      .filter(([name, detail]) => query.split(/\s+/).every((word) => `${name} ${detail}`.toLowerCase().includes(word)))
      .sort(([a], [b]) => rank(a.toLowerCase()) - rank(b.toLowerCase()));
    this.list.replaceChildren();
    if (this.found.length) this.show(0);
    else if (query) this.list.append(html("div", { class: "gx-note" }, "Nothing has that name."));
  }

  // The list scrolls, and grows as the selection or the scrolling nears its end.
  show(at) {
    if (!this.found.length) return;
    this.at = clamp(at, 0, this.found.length - 1);
    while (this.list.children.length < Math.min(this.at + 2, this.found.length)) this.extend();
    [...this.list.children].forEach((x, i) => x.setAttribute("aria-selected", i === this.at));
    const { offsetTop, offsetHeight } = this.list.children[this.at] ?? {};
    this.list.scrollTop = clamp(this.list.scrollTop, offsetTop + offsetHeight - this.list.clientHeight, offsetTop);
  }

  extend() {
    const start = this.list.children.length;
    this.list.append(...this.found.slice(start, start + 100).map(([name, detail], i) => html("div",
      { role: "option", onclick: () => this.choose(start + i) },
      name, detail && html("span", { class: "gx-note" }, `  ${detail}`))));
  }

  choose(i) {
    if (!this.found[i]) return;
    const [, , key] = this.found[i];
    this.input.value = "";
    this.found = [];
    this.list.replaceChildren();
    this.go(key);
  }

  press(event) {
    const action = isPlain(event) && {
      ArrowDown: () => this.show(this.at + 1),
      ArrowUp: () => this.show(this.at - 1),
      Enter: async () => { await this.updated; this.choose(this.at); },
    }[event.key];
    if (event.key === "Escape") this.list.replaceChildren(); // and the notebook hears it too
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}
