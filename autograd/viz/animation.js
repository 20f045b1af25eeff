// Starts each widget on the page that is not running yet. It uses no ids and no globals.
for (const widget of document.querySelectorAll(".glassgrad-steps")) {
  if (widget.started) continue;
  widget.started = true;
  // Where scripts may not run, as in an untrusted notebook, a still picture stands in.
  if (widget.previousElementSibling?.matches(".glassgrad-still")) widget.previousElementSibling.remove();
  widget.style.display = "";

  const steps = JSON.parse(widget.dataset.steps);
  const find = (selector) => widget.querySelector(selector);
  const [view, slider, playButton] = [".gg-view", "input", "[data-action=play]"].map(find);
  const shapes = [...widget.querySelectorAll("[data-key]")];
  const PAUSE = 1400; // milliseconds for each step while playing
  let at = 0;
  let timer = null;

  const reveal = (shape, selector, known) => {
    for (const part of shape.querySelectorAll(selector)) part.classList.toggle("gg-unknown", !known);
  };

  const rewrite = (text, words) => {
    if (text.textContent === words) return;
    const box = text.getBBox();
    if (box.width && text.getAttribute("text-anchor") !== "middle") {
      text.setAttribute("x", box.x + box.width / 2);
      text.setAttribute("text-anchor", "middle");
    }
    text.textContent = words;
  };

  const scrollTo = (current) => {
    const frame = view.getBoundingClientRect();
    const box = current.getBoundingClientRect();
    const inSight = box.left >= frame.left && box.right <= frame.right
      && box.top >= frame.top && box.bottom <= frame.bottom;
    if (inSight) return;
    // Only the picture moves: scrollIntoView() would drag the whole notebook along.
    view.scrollBy(
      (box.left + box.right - frame.left - frame.right) / 2,
      (box.top + box.bottom - frame.top - frame.bottom) / 2,
    );
  };

  const show = (index) => {
    at = Math.max(0, Math.min(index, steps.length - 1));
    const step = steps[at];
    const reached = { forward: new Set(), backward: new Set() };
    const gradients = new Map();
    for (const past of steps.slice(0, at + 1)) {
      for (const key of [...past.boxes, ...past.arrows]) reached[past.phase].add(key);
      if (past.gradient) gradients.set(past.boxes[0], past.gradient);
    }
    for (const shape of shapes) {
      const key = shape.dataset.key;
      const gradient = gradients.get(key);
      shape.classList.toggle("gg-ahead", !reached.forward.has(key));
      shape.classList.toggle("gg-current", step.boxes.includes(key) || step.arrows.includes(key));
      reveal(shape, "[data-part=value]", reached.forward.has(key));
      reveal(shape, "[data-part=gradient]", gradient !== undefined);
      reveal(shape, "[data-part=local]", reached.backward.has(key));
      if (typeof gradient === "string") rewrite(shape.querySelector("[data-part=gradient] text"), gradient);
    }
    widget.dataset.phase = step.phase;
    slider.value = at;
    find(".gg-counter").textContent = `${step.phase} · ${at + 1} / ${steps.length}`;
    find(".gg-caption").textContent = step.lines.join("\n");
    scrollTo(shapes.find((shape) => shape.dataset.key === step.boxes[0]));
  };

  const stop = () => {
    clearInterval(timer);
    timer = null;
    playButton.textContent = "Play";
  };

  const play = () => {
    if (timer !== null) return stop();
    show(at === steps.length - 1 ? 0 : at + 1);
    playButton.textContent = "Pause";
    timer = setInterval(() => {
      show(at + 1);
      if (at === steps.length - 1 || !widget.isConnected) stop();
    }, PAUSE);
  };

  const go = (index) => {
    stop();
    show(index);
  };
  const actions = {
    first: () => go(0),
    back: () => go(at - 1),
    next: () => go(at + 1),
    last: () => go(steps.length - 1),
    play,
  };
  const keys = { Home: "first", ArrowLeft: "back", ArrowRight: "next", End: "last", " ": "play" };

  for (const button of widget.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      actions[button.dataset.action]();
      widget.focus({ preventScroll: true });
    });
  }
  widget.addEventListener("keydown", (event) => {
    if (event.key === "Escape") widget.closest(".jp-Cell")?.focus({ preventScroll: true });
    const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    const pressesButton = event.key === " " && event.target.tagName === "BUTTON";
    if (!keys[event.key] || pressesButton || modified) return; // all other keys are the notebook's
    event.preventDefault();
    event.stopPropagation();
    actions[keys[event.key]]();
  });
  slider.max = steps.length - 1;
  slider.addEventListener("input", () => go(Number(slider.value)));
  show(0);
  // As a page of its own it takes the keys at once; a notebook keeps them until it is clicked.
  if (widget.parentElement === document.body) widget.focus({ preventScroll: true });
}
