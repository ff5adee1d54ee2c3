// A word finds the words that start with it. A "quoted phrase" finds whole words, in order.

// In these scripts a word may start anywhere: they have no spaces, or join particles to their words.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Arabic", "Hebrew"]
  .map((script) => `\\p{scx=${script}}`)
  .join("");
const WORD_CHARACTERS = ["\\p{N}", `(?![${UNSPACED}])[\\p{L}\\p{M}]`].map((source) => new RegExp(source, "u"));

/** Words, and phrases with their quotation marks. A phrase that is still being typed has only the first. */
const searchTerms = (query = "") => fold(query).replace(/[“”„«»「」]/g, '"').match(/"[^"]*[^"\s][^"]*"?|[^\s"]+/g) ?? [];

/** A text without the differences that a search overlooks: case, width, accents and kinds of apostrophe. */
function searchable(text) {
  if (/^[\0-\x7f]*$/.test(text)) return text.toLowerCase();
  const bare = text.replace(/[‘’ʼ´]/g, "'").normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "");
  return bare.normalize("NFC").replaceAll("ς", "σ");
}

function termSource(term) {
  const words = searchable(term.replaceAll('"', "")).trim();
  const characters = [...words];
  const edge = (character, look) => {
    const kind = WORD_CHARACTERS.find((pattern) => pattern.test(character ?? ""));
    return kind ? `(${look}${kind.source})` : "";
  };
  const body = words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "[\\s_-]+");
  return edge(characters[0], "?<!") + body + (term.endsWith('"') ? edge(characters.at(-1), "?!") : "");
}

const compiledTerms = new WeakMap();
function termPatterns(terms) {
  if (!compiledTerms.has(terms)) compiledTerms.set(terms, terms.map((term) => new RegExp(termSource(term), "u")));
  return compiledTerms.get(terms);
}

/** A test of whether text number `index` holds every term. Texts are folded when first searched. */
function searcher(textAt) {
  const folded = [];
  return (index, terms) => termPatterns(terms).every((pattern) => pattern.test((folded[index] ??= searchable(textAt(index)))));
}

/** The text's parts, with a `mark` around what the terms find. */
function highlighted(text, terms) {
  if (!terms.length) return [text];
  // Folding changes lengths, so each folded character remembers where it came from.
  const origins = [];
  let folded = "";
  for (const { 0: letter, index } of text.matchAll(/[^][\p{M}\uff9e\uff9f]*/gu)) {
    folded += searchable(letter);
    while (origins.length < folded.length) origins.push([index, index + letter.length]);
  }
  const parts = [];
  let done = 0;
  for (const { 0: found, index } of folded.matchAll(new RegExp(termPatterns(terms).map(({ source }) => source).join("|"), "gu"))) {
    if (!found) continue;
    const [start, end] = [Math.max(done, origins[index][0]), origins[index + found.length - 1][1]];
    parts.push(text.slice(done, start), element("mark", {}, text.slice(start, end)));
    done = end;
  }
  return [...parts, text.slice(done)];
}
