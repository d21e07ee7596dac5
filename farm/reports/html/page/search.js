// What is typed in the search: words and "phrases", each of which may also be a glob on names.

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

const termsIn = (typed) =>
  [...typed.matchAll(/(["'])(.+?)\1(?!\S)|\S+/g)].map(([word, , phrase]) => phrase ?? word);

// As on the command line: whole names, * and ?, commas between globs, and a backslash to escape.
// A name is "suite / case", and a glob may match either part or all of it.
function globTest(term) {
  if (!/[*?,]/.test(term)) return () => false;
  const meanings = { "*": ".*", "?": ".", ",": "|" };
  const source = term.replace(/\\[*?,]|\*+|./gsu, (piece) =>
    meanings[piece[0]] ?? literal(piece.replace(/^\\(?=.)/, "")));
  const glob = new RegExp(`^(?:${source})$`, "isu");
  return (name) => {
    const [suite, ...rest] = name.split(" / ");
    return glob.test(name) || glob.test(suite) || (rest.length > 0 && glob.test(rest.join(" / ")));
  };
}
