// The search page, over the records of search.py. `Stemmer` and `stopwords` are Sphinx's.
import MiniSearch from "minisearch";

const SHOWN = 30;
// In "conv2d arguments", the second word asks for the entry of the first.
const ASKS_FOR_ENTRY = /\b(arguments?|args|parameters|params|options|signature|reference|api|docs)\s*$/i;

const stemmer = new Stemmer();
const words = (text) => text.match(/[\p{L}\p{N}_]+/gu) ?? [];
// British and American spellings meet in one: optimiser, normalisation.
const stem = (word) => stemmer.stemWord(word.toLowerCase().replace(/(?<=\w{3})is(?=e|ing|ation)/, "iz"));
const isStopword = (word) => stopwords.has(word.toLowerCase());
stopwords.delete("own"); // the manual says "your own" for "custom"
// `cross_entropy` and `CrossEntropyLoss` are also found by their parts.
const parts = (word) => word.split(/_|(?<=[a-z])(?=[A-Z][a-z])/).filter(Boolean);

function weight({ url, name }) {
  if (/^(CHANGELOG|CONTRIBUTING|docs\/(architecture|index)\.)/.test(url)) return 0.4;
  return name ? 0.6 : url.startsWith("docs/") ? 1 : 0.7;
}

// The entries that the query names, the nearest to the top of a package first.
function named(records, query) {
  const wanted = query.replace(ASKS_FOR_ENTRY, "").trim().replace(/\(\)$/, "") || query;
  const ends = (name, end) => `.${name}`.endsWith(`.${end}`);
  const letters = (name) => name.toLowerCase().replace(/[\s_-]/g, ""); // "batch norm" is batch_norm
  const distance = ({ name }) => name.split(".").length + (ends(name, wanted) ? 0 : 10);
  return records
    .filter(({ name }) => name && ends(letters(name), letters(wanted)))
    .sort((a, b) => distance(a) - distance(b));
}

function ranked(records, query) {
  const index = new MiniSearch({
    idField: "url",
    fields: ["name", "heading", "page", "text"],
    tokenize: words,
    processTerm: (word) => [...new Set([word, ...parts(word)])].filter((x) => !isStopword(x)).map(stem),
  });
  index.addAll(records);
  const byUrl = new Map(records.map((record) => [record.url, record]));
  const options = {
    boost: { name: 2, heading: 3, page: 1.5 },
    boostDocument: (url) => weight(byUrl.get(url)),
    prefix: (term) => term.length > 3,
  };
  const search = (more) => index.search(query.replace(/\bcustom\b/i, "own"), { ...options, ...more });
  const exact = [...search({ combineWith: "AND" }), ...search({ combineWith: "OR" })];
  const hits = exact.length ? exact : search({ fuzzy: 0.3 });
  return hits.map(({ id }) => byUrl.get(id));
}

// The start of the text, or the part around the first of the query's words.
function excerpt({ text, name }, query) {
  const wanted = new Set(words(query).filter((word) => !isStopword(word)).map(stem));
  const all = text.split(" ");
  const first = name ? 0 : all.findIndex((chunk) => words(chunk).some((word) => wanted.has(stem(word))));
  const start = first < 20 ? 0 : first - 8;
  return `${start ? "… " : ""}${all.slice(start, start + 30).join(" ")}${all.length > start + 30 ? " …" : ""}`;
}

function item(record, query) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const title = record.name ?? record.heading;
  const place = record.name ? `Reference: ${record.page}` : title === record.page ? "" : record.page;
  const row = element("li");
  row.append(
    element("a", { href: record.url, textContent: title }),
    element("small", { textContent: place }),
    element("p", { textContent: excerpt(record, query) }),
  );
  return row;
}

const status = document.getElementById("search-status");
const query = (new URLSearchParams(location.search).get("q") ?? "").trim();
for (const field of document.querySelectorAll("input[name=q]")) field.value = query;
status.textContent = "Searching…";

const records = await (await fetch(new URL("records.json", import.meta.url))).json();
const titled = records.filter(({ url, page }) => !url.includes("#") && page.toLowerCase() === query.toLowerCase());
const found = [...new Set([...titled, ...named(records, query), ...ranked(records, query)])].slice(0, SHOWN);
document.getElementById("search-results").append(...found.map((record) => item(record, query)));
if (!query) status.textContent = "Type a name or a few words into the search field.";
else status.textContent = found.length ? `The best matches for “${query}”:` : `Nothing matches “${query}”.`;
