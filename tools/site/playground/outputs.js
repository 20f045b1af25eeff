// The outputs of a run, under the editor. Each method shows one kind that runner.py sends.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

export class Outputs {
  constructor(box) {
    this.box = box;
    this.addresses = [];
  }

  clear() {
    this.box.replaceChildren();
    this.addresses.splice(0).forEach(URL.revokeObjectURL);
  }

  address(content, type) {
    this.addresses.push(URL.createObjectURL(new Blob([content], { type })));
    return this.addresses.at(-1);
  }

  add(tag, properties) {
    return this.box.appendChild(element(tag, properties));
  }

  stdout(text, className = "stdout") {
    const last = this.box.lastElementChild;
    const block = last?.className === className ? last : this.add("pre", { className });
    // After a carriage return, as in a progress bar, the line is written again.
    if (text.includes("\r")) block.textContent = (block.textContent + text).replace(/.*\r(?!\n)/g, "");
    else block.append(text);
  }

  stderr(text) {
    this.stdout(text, "stderr");
  }

  note(text) {
    this.add("p", { className: "remark", textContent: text });
  }

  traceback(text) {
    this.add("pre", { className: "traceback", role: "alert", textContent: text });
  }

  svg(text) {
    const picture = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    // It shrinks until a point is a pixel, which keeps its text legible, and then it scrolls.
    picture.style.minWidth = `${parseFloat(picture.getAttribute("width"))}px`;
    this.add("div", { className: "picture", tabIndex: 0 }).append(picture);
  }

  html(text) {
    // Unlike innerHTML, a fragment runs its scripts, which an animation needs.
    this.add("div", { className: "rich" }).append(document.createRange().createContextualFragment(text));
  }

  page(text) {
    this.add("iframe", { title: "The explorer of the graph", src: this.address(text, "text/html") });
  }

  file(text) {
    const { name, base64 } = JSON.parse(text);
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    const href = this.address(bytes, "application/octet-stream");
    this.add("p").append(element("a", { href, download: name, textContent: `Download ${name}` }));
  }
}
