// Turns docs/playground.md into the playground. Its lessons are the sections under "Lessons".
import { Editor } from "./editor.js";
import { Outputs } from "./outputs.js";

const section = document.getElementById("lessons");
const lessons = [...section.querySelectorAll(":scope > section")].map((lesson) => ({
  id: lesson.id,
  title: lesson.querySelector("h3").firstChild.textContent,
  words: [...lesson.querySelectorAll(":scope > p")],
  program: lesson.querySelector(".highlight-python pre").textContent.trimEnd(),
}));

section.innerHTML = `
  <nav class="lessons" aria-label="Lessons"></nav>
  <div class="words"></div>
  <div class="controls">
    <button class="run" title="Ctrl+Enter">Run</button>
    <button class="stop" disabled>Stop</button>
    <button class="reset" title="Bring the lesson's program back">Reset</button>
    <span role="status"></span>
  </div>
  <div class="editor"></div>
  <div class="outputs" role="region" aria-label="Output"></div>`;
section.classList.add("playground");

const find = (selector) => section.querySelector(selector);
const outputs = new Outputs(find(".outputs"));
const draftKey = () => `glassgrad-playground/${lesson.id}`;
const editor = new Editor(find(".editor"), {
  onRun: run,
  onChange(text) {
    if (text === lesson.program) localStorage.removeItem(draftKey());
    else localStorage.setItem(draftKey(), text);
  },
});

let lesson = null;
let worker = null;
let state = "idle"; // or "waiting" for Python to load, or "running"

function setState(next, status) {
  state = next;
  find("[role=status]").textContent = status;
  find(".stop").disabled = next === "idle";
  // Until the run ends, the old height is kept, so that the page does not jump.
  if (next === "idle") outputs.box.style.minHeight = "";
}

// Ending the worker is the one way to interrupt Python that needs no special headers from the server.
function endWorker(status) {
  worker?.terminate();
  worker = null;
  setState("idle", status);
}

function receive({ kind, text }) {
  if (kind === "running") {
    setState("running", "Running…");
  } else if (kind === "done") {
    setState("idle", find(".traceback") ? "Ended with an error" : "Done");
  } else if (kind === "error") {
    const { line, traceback } = JSON.parse(text);
    editor.markError(line);
    outputs.traceback(traceback);
  } else if (kind === "crashed") {
    outputs.traceback(`Python has stopped working, and Run starts it again.\n${text}`);
    endWorker("Ended with an error");
  } else {
    outputs[kind](text);
  }
}

function startWorker() {
  const started = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  started.onmessage = ({ data }) => started === worker && receive(data);
  started.onerror = ({ message }) => receive({ kind: "crashed", text: message ?? "It did not load." });
  return started;
}

function clear() {
  if (state !== "idle") endWorker("");
  outputs.clear();
  editor.markError(null);
}

function run() {
  outputs.box.style.minHeight = `${outputs.box.offsetHeight}px`;
  clear();
  setState("waiting", worker ? "Running…" : "Loading Python…");
  worker ??= startWorker();
  worker.postMessage(editor.text);
}

function openLesson() {
  const chosen = lessons.find(({ id }) => `#${id}` === location.hash) ?? lesson ?? lessons[0];
  if (chosen === lesson) return;
  lesson = chosen;
  for (const link of find(".lessons").children) link.ariaCurrent = link.hash === `#${lesson.id}`;
  find(".words").replaceChildren(...lesson.words);
  const draft = localStorage.getItem(draftKey());
  editor.open(draft ?? lesson.program);
  if (draft === null) return run();
  clear(); // an edited program may never end, so it waits for the button
  setState("idle", "This is your edited program. Press Run.");
}

for (const { id, title } of lessons) {
  const link = Object.assign(document.createElement("a"), { href: `#${id}`, textContent: title });
  find(".lessons").append(link);
}
find(".run").onclick = run;
find(".stop").onclick = () => endWorker("Stopped");
find(".reset").onclick = () => (editor.replace(lesson.program), run());
addEventListener("hashchange", openLesson);
openLesson();
