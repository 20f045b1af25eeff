// Sphinx's weights, but for `score`. It matches names word by word, so a question such as
// "loss is nan" would otherwise list every loss before the page that answers it.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,

  score([page, title, anchor, description, score, file, kind]) {
    const words = new URLSearchParams(location.search).get("q").trim().split(/\s+/);
    if (kind === "object") return words.length > 1 ? score - 20 : score;
    return /^docs\/[^/]+$/.test(page) ? score + 2 : score; // the manual comes first
  },
};
