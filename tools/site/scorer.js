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
    if (kind === "object") return words.length > 1 ? score - 20 : score + 5;
    // Sphinx scores a page by its best word alone. Count each word in a heading, and in the title.
    const { docnames, titleterms } = Search._index;
    const stems = (list) => list.map((word) => new Stemmer().stemWord(word.toLowerCase()));
    for (const stem of stems(words.filter((word) => word.length > 2))) {
      if ([titleterms[stem]].flat().includes(docnames.indexOf(page))) score += 2;
      if (stems(title.split(/\W+/)).includes(stem)) score += 3;
    }
    return /^docs\/(?!index)[^/]+$/.test(page) ? score + 2 : score; // the manual comes first
  },
};
