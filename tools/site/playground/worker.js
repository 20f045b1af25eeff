// Runs the visitor's programs. It is a worker, so the page stays alive and can end an endless loop.
// It takes a program's text, and answers with { kind, text } for each output and then with "done".
import { instance } from "@viz-js/viz";
import { loadPyodide } from "pyodide";
import createPyodideModule from "pyodide/pyodide.asm.mjs";

const here = new URL(".", import.meta.url).href;
const send = (kind, text = "") => postMessage({ kind, text });

async function download(name) {
  const response = await fetch(here + name);
  if (!response.ok) throw new Error(`${response.url}: ${response.status} ${response.statusText}`);
  return response.arrayBuffer();
}

async function start() {
  const [python, viz, packages] = await Promise.all([
    // Without packageBaseUrl, Pyodide would look for further packages on another host.
    loadPyodide({ indexURL: here, packageBaseUrl: here, createPyodideModule }),
    instance(),
    download("packages.zip"),
  ]);
  const extractDir = python.runPython("import site; site.getsitepackages()[0]");
  python.unpackArchive(packages, "zip", { extractDir });
  const graphviz = (source, engine, format) => viz.renderString(source, { engine, format });
  return python.pyimport("playground_runner").Runner(send, graphviz);
}

const started = start();

onmessage = async ({ data: source }) => {
  try {
    const runner = await started;
    send("running");
    runner.run(source);
    send("done");
  } catch (error) {
    send("crashed", String(error)); // the runner itself reports a program's exceptions
  }
};
