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
    this.list = html("div", { class: "gx-found", role: "listbox", onmousedown: (event) => event.preventDefault() });
    this.element = html("div", { class: "gx-search" }, this.input, this.list);
  }

  // Whole names come first, then their ends, then parts; every word must be there.
  async update() {
    const entries = (await this.index()) ?? [];
    const query = this.input.value.trim().toLowerCase();
    const rank = (name) => [name === query, name.endsWith(`.${query}`), name.includes(query), true].indexOf(true);
    this.found = !query ? [] : entries
      .filter(([name, detail]) => query.split(/\s+/).every((word) => `${name} ${detail}`.toLowerCase().includes(word)))
      .sort(([a], [b]) => rank(a.toLowerCase()) - rank(b.toLowerCase()));
    this.show(0);
  }

  show(at) {
    const shown = this.found.slice(0, 12);
    this.at = clamp(at, 0, shown.length - 1);
    const rest = this.found.length - shown.length;
    this.list.replaceChildren(...shown.map(([name, detail], i) => html("div",
      { role: "option", "aria-selected": String(i === this.at), onclick: () => this.choose(i) },
      name, detail && html("span", { class: "gx-note" }, `  ${detail}`))));
    const remark = rest ? `and ${rest} more` : !shown.length && this.input.value.trim() && "Nothing has that name.";
    if (remark) this.list.append(html("div", { class: "gx-note" }, remark));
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
