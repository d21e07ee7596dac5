// Draws the results that match the filters, a few at a time. Text only ever becomes text nodes.

const FIRST_ROWS = 30;
const MORE_ROWS = 200;

const byId = (id) => document.getElementById(id);
const [form, list, count, more] = ["filters", "list", "count", "more"].map(byId);
const data = JSON.parse(byId("data").textContent);
const { texts } = data;
const endings = data.endings.map(([words, tone, outcomes, flags, cause]) => (
  { words, tone, outcomes, flags, cause }
));
// What is named after `cut` is an index into `texts`, where 0 is no text.
const results = data.rows.map(
  ([place, ending, cut, name, took, devices, reason, rerun, assertions, output, stack, noStack]) => ({
    place: data.places[place], ending: endings[ending], cut,
    name, took, devices, reason, rerun, assertions, output, stack, noStack,
  }),
);
let matching = [];
let terms = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function marked(text) {
  if (!terms.length) return [text];
  const parts = text.split(new RegExp(`(${terms.map(literal).join("|")})`, "i"));
  if (parts.length > 1000) return [text];
  return parts.map((part, index) => (index % 2 ? element("mark", "", part) : part));
}

function searchFor(term) {
  const pattern = new RegExp(literal(term), "i");
  const found = texts.map((text) => pattern.test(text));
  return (result) =>
    found[result.name] || found[result.output] || found[result.assertions] ||
    found[result.reason] || found[result.devices] || found[result.stack] ||
    pattern.test(result.ending.words) || pattern.test(result.place.words);
}

function filter() {
  const { search, target, backend, version, outcome, flag, cause, ...axes } =
    Object.fromEntries(new FormData(form));
  const is = (wanted, value) => !wanted || wanted === String(value);
  const has = (wanted, values) => !wanted || values.includes(wanted);
  terms = [...search.matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => phrase ?? word);
  matching = results.filter(({ place, ending }) =>
    is(target, place.target) && is(backend, place.backend) && is(version, place.version) &&
    Object.keys(axes).every((axis) => is(axes[axis], place[axis])) &&
    has(outcome, ending.outcomes) && has(flag, ending.flags) && is(cause, ending.cause));
  for (const term of terms) matching = matching.filter(searchFor(term));
  list.replaceChildren();
  show(FIRST_ROWS);
}

function show(howMany) {
  const drawn = list.childElementCount;
  const rows = matching.slice(drawn, drawn + howMany).map(row);
  list.append(...rows);
  more.hidden = list.childElementCount === matching.length;
  const [shown, found, all] = [list.childElementCount, matching.length, results.length]
    .map((number) => number.toLocaleString("en"));
  count.textContent = (found === all ? all : `${found} of ${all}`) +
    (results.length === 1 ? " result" : " results") +
    (more.hidden ? "" : `, the first ${shown} shown`);
  return rows;
}

function row(result) {
  const summary = element("summary", "",
    element("span", "name", ...marked(texts[result.name])),
    element("span", "place", result.place.words),
    element("span", `mark ${result.ending.tone}`, result.ending.words),
    element("span", "number quiet", texts[result.took]));
  const details = element("details", "", summary);
  summary.addEventListener("click", () => details.append(body(result)), { once: true });
  return details;
}

function body(result) {
  const fields = element("dl", "");
  const add = (label, ...content) =>
    fields.append(element("dt", "", label), element("dd", "", ...content));
  const block = (text) => Object.assign(element("pre", "", ...marked(texts[text])), { tabIndex: 0 });
  if (result.reason) add("Known", texts[result.reason]);
  if (result.assertions) add("Assertions", block(result.assertions));
  if (result.assertions !== result.output || !result.output) {
    add(result.cut ? "Output, shortened" : "Output", result.output ? block(result.output) : "none");
  }
  if (result.stack) add("Stack", Object.assign(block(result.stack), { className: "stack" }));
  if (result.noStack) add("Stack", texts[result.noStack]);
  if (result.devices) add("Ran on", texts[result.devices]);
  if (result.rerun) add("Rerun", ...command(texts[result.rerun]));
  return fields;
}

function command(text) {
  const code = element("code", "command", text);
  if (!navigator.clipboard) return [code]; // As on a page that is served without TLS.
  const copy = element("button", "", "Copy");
  copy.addEventListener("click", async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  });
  return [code, " ", copy];
}

function filterBy(query) {
  form.reset();
  for (const [name, value] of new URLSearchParams(query)) form.elements[name].value = value;
  filter();
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => filterBy(""));
more.addEventListener("click", () => show(MORE_ROWS)[0].firstChild.focus());
for (const link of document.querySelectorAll("[data-filter]")) {
  link.addEventListener("click", () => filterBy(link.dataset.filter));
}
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  form.elements.search.focus();
});
form.hidden = false;
filter();
