// The panel for a node: its numbers, the line that made it, the chain rule and the paths.

const SHADES = 12; // the letters a to y stand for the entries of a heat map, with m for zero

function shade(letter, masked) {
  return heatColour(letter === "!" ? NaN : (letter.charCodeAt(0) - "m".charCodeAt(0)) / SHADES, masked);
}

function heatMap({ heat, entries, peak, caption }, masked) {
  if (entries) {
    const fill = (letter) => shade(letter, masked).map((x, i) => (i < 3 ? x : x / 500));
    return html("table", { class: "gx-entries" }, entries.map((row, i) => html("tr", {},
      row.map((x, j) => html("td", { style: `background:rgba(${fill(heat[i][j])})` }, x)))));
  }
  const [width, height] = [heat[0].length, heat.length];
  const style = `height:${clamp((140 * height) / width, 18, 120)}px`;
  const canvas = html("canvas", { width, height, style, role: "img", "aria-label": `heat map, ${caption}` });
  const pixels = new Uint8ClampedArray([...heat.join("")].flatMap((letter) => shade(letter, masked)));
  canvas.getContext("2d").putImageData(new ImageData(pixels, width), 0, 0);
  const ends = [html("span", { class: "gx-minus" }, `−${peak}`), html("span", { class: "gx-plus" }, peak)];
  return [canvas, html("div", { class: "gx-ends" }, ends)];
}

function histogram({ bins, figures }, kind) {
  const bar = (n) => html("i", { style: `height:${n && Math.max((100 * n) / Math.max(...bins), 3)}%`, title: n });
  return [
    html("div", { class: `gx-histogram gx-${kind}`, role: "img", "aria-label": "histogram" }, bins.map(bar)),
    html("div", { class: "gx-ends" }, html("span", {}, figures.min), html("span", {}, figures.max)),
  ];
}

function arrays(panel) {
  const found = panel.arrays.filter((array) => array.figures);
  if (!found.length) return null;
  const row = (heading, each) => html("tr", {}, html("th", {}, heading), found.map((x, i) => html("td", {}, each(x, i))));
  const masked = (i) => panel.masked && !i;
  const flaws = (x, i) => html("b", { class: !masked(i) && "gx-flaw" }, x.flaws.replace("infinite", masked(i) ? "masked" : "$&"));
  const pair = (each) => html("div", { class: "gx-pair" }, found.map((x, i) => html("div", {}, each(x, i))));
  const kinds = ["value", "gradient"];
  return [
    found[0].entries
      ? found.map((x, i) => [html("h4", {}, kinds[i]), heatMap(x, masked(i))])
      : [html("h3", {}, "The whole tensor"), pair((x, i) => [html("h4", {}, kinds[i]), heatMap(x, masked(i))]), html("p", { class: "gx-note" }, found[0].caption)],
    pair((x, i) => histogram(x, kinds[i])),
    html("table", { class: "gx-figures" },
      row("", (_, i) => html("b", {}, kinds[i])),
      Object.keys(found[0].figures).map((name) => row(name, (x) => x.figures[name])),
      found.some((x) => x.flaws) && row("", flaws)),
  ];
}

function madeAt(line) {
  if (!line) return null;
  const [heading = "Made at", code, roughly] = line;
  const hint = ["For its exact line, compute it under ", html("code", {}, "with record_lines():")];
  return [html("h3", {}, heading), code && html("pre", {}, code), (!code || roughly) && html("p", { class: "gx-note" }, hint)];
}

function chainRule(panel, link) {
  if (!panel.uses.length) return [html("h3", {}, "Chain rule"), html("p", {}, "The backward pass starts here.")];
  const signed = (x) => (x.startsWith("−") ? `(${x})` : x);
  return [
    html("h3", {}, "Chain rule"),
    html("p", { class: "gx-note" }, "∇ is the sum, over its uses, of upstream × local.", panel.arrays && " ‖…‖ is a norm."),
    html("ul", { class: "gx-uses" }, panel.uses.map(([user, upstream, local, part]) => html("li", {},
      user ? link(user) : upstream,
      html("span", { class: "gx-sum" }, user && `${upstream} × ${signed(local)} = `, html("b", { class: "gx-nabla" }, part))))),
  ];
}

function paths(panel, records, link) {
  if (!panel.paths.length) return null;
  const path = (last, i) => {
    const steps = [];
    for (let key = last; key; key = records[key][1]) steps.push(records[key]);
    steps.reverse();
    const list = html("ol", { class: "gx-steps" });
    const fill = () => list.children.length || list.append(...steps.map(([node, , factor, left]) => html("li", {},
      link(node), html("span", { class: "gx-sum" }, factor && `× ${factor} → `, html("b", { class: "gx-nabla" }, left)))));
    const open = i === 0 && steps.length <= 12;
    if (open) fill();
    const summary = [html("b", { class: "gx-nabla" }, steps.at(-1)[3]), ` in ${steps.length - 1} step${steps.length > 2 ? "s" : ""}`];
    return html("details", { open, ontoggle: fill }, html("summary", {}, summary), list);
  };
  return [
    html("h3", {}, `It came by ${panel.count}`),
    panel.arrays && panel.paths.length > 1 && html("p", { class: "gx-note" }, "Those that look largest by their norms:"),
    panel.paths.map(path),
    panel.rest && html("p", {}, html("b", { class: "gx-nabla" }, panel.rest), " by all the others"),
  ];
}

// The chain rule of a large graph costs a backward pass, so it waits until it is scrolled to.
function later(load) {
  const section = html("div", {}, html("h3", {}, "Chain rule"), html("p", { class: "gx-note" }, "…"));
  const watcher = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    const contents = await load();
    if (contents) section.replaceWith(html("div", {}, contents));
  });
  watcher.observe(section);
  return section;
}

function nodePanel(key, explorer) {
  const [{ records }, go] = [explorer, (node) => explorer.go(node)];
  const [panel, [title, where]] = [records[key], records[`m${key.slice(1)}`]];
  const link = (mention) => {
    const [equation, group] = records[mention];
    return button({ class: "gx-link", onclick: () => go(`n${mention.slice(1)}`) },
      equation, group && html("span", { class: "gx-note" }, ` in ${group}`));
  };
  const [value, gradient] = panel.numbers;
  const sections = (found) => found && [chainRule({ ...panel, ...found }, link), paths({ ...panel, ...found }, records, link)];
  const fetch = explorer.ask && ((ranges) => explorer.block(key, ranges));
  return [
    html("h2", {}, button({ class: "gx-link", title: "Show where it is made", onclick: () => go(key) }, title)),
    where && html("p", { class: "gx-note" }, `in ${where}`),
    html("p", { class: "gx-numbers" }, [value, panel.dtype].filter(Boolean).join(" "),
      gradient && html("b", { class: "gx-nabla" }, `  ∇ ${gradient}`)),
    (panel.notes ?? []).map(([words, kind]) => html("p", { class: `gx-banner gx-${kind}` }, words)),
    panel.hidden && html("p", { class: "gx-note" }, "This page holds only the shape. Save it with ", html("code", {}, "inputs=True"), " to include the entries."),
    panel.block && new TensorViewer(panel, panel.block, fetch, explorer.enlargeButton()).element,
    panel.arrays && arrays(panel),
    madeAt(panel.line),
    panel.uses && sections(panel),
    panel.later && later(async () => sections(await explorer.need(panel.later))),
  ];
}

function bundlePanel(box, inspect) {
  return [
    html("h2", {}, box.title),
    html("ul", { class: "gx-uses" }, box.members.map(([key, name, value, gradient]) => html("li", {},
      button({ class: "gx-link", onclick: () => inspect(key) }, name),
      html("span", { class: "gx-sum" }, value, gradient && html("b", { class: "gx-nabla" }, `  ∇ ${gradient}`))))),
    box.more && html("p", { class: "gx-note" }, `and ${box.more} more: open what uses them, or search.`),
  ];
}
