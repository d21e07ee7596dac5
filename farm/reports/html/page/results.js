// Draws the results that match the filters, a few at a time. Text only ever becomes text nodes.

const FIRST_ROWS = 30;
const MORE_ROWS = 200;

const byId = (id) => document.getElementById(id);
const [form, list, count, heldUp, more] = ["filters", "list", "count", "held-up", "more"].map(byId);
const data = JSON.parse(byId("data").textContent);
const { texts } = data;
const endings = data.endings.map(([words, tone, outcomes, flags, cause]) => (
  { words, tone, outcomes, flags, cause: data.causes[cause] }
));
// What is named after `cut` is an index into `texts`, where 0 is no text.
const results = data.rows.map(([
  place, ending, namesake, cut, name, took, devices, reason, rerun, assertions, output, stack, noStack,
]) => ({
  place: data.places[place], ending: endings[ending], namesake, cut,
  name, took, devices, reason, rerun, assertions, output, stack, noStack,
}));
const resultOf = new WeakMap();
let matching = [];
let terms = [];
let opened = new Set();

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const link = (href, text) => Object.assign(element("a", "", text), { href });

// How an address names a result.
const keyOf = ({ name, place, namesake }) =>
  `${texts[name]} on ${place.words}${namesake ? ` (${namesake + 1})` : ""}`;

function marked(text) {
  if (!terms.length) return [text];
  const parts = text.split(new RegExp(`(${terms.map(literal).join("|")})`, "i"));
  if (parts.length > 1000) return [text];
  return parts.map((part, index) => (index % 2 ? element("mark", "", part) : part));
}

function searchFor(term, namesOnly) {
  const [pattern, matchesGlob] = [new RegExp(literal(term), "i"), globTest(term)];
  const isNamed = ({ name }) => pattern.test(texts[name]) || matchesGlob(texts[name]);
  if (namesOnly) return isNamed;
  const found = texts.map((text) => pattern.test(text));
  return (result) =>
    found[result.output] || found[result.assertions] || found[result.reason] ||
    found[result.devices] || found[result.stack] || isNamed(result) ||
    pattern.test(result.ending.words) || pattern.test(result.place.words);
}

const chosenFilters = () => [...new FormData(form)].filter(([, value]) => value);

function filter() {
  const { search = "", in: scope, case: name, outcome, flag, cause, ...where } =
    Object.fromEntries(chosenFilters());
  const is = (wanted, value) => !wanted || wanted === value;
  const has = (wanted, values) => !wanted || values.includes(wanted);
  const places = new Set(data.places.filter(({ filters }) =>
    Object.entries(where).every(([key, wanted]) => filters[key] === wanted)));
  terms = termsIn(search);
  matching = results.filter((result) =>
    places.has(result.place) && is(name, texts[result.name]) && is(cause, result.ending.cause?.key) &&
    has(outcome, result.ending.outcomes) && has(flag, result.ending.flags));
  for (const term of terms) matching = matching.filter(searchFor(term, scope === "names"));
  form.elements.case.parentElement.hidden = !name;
  showProblems(Object.keys(where).length ? [...places] : []);
}

// So that a place with few results or none says why.
function showProblems(places) {
  const problems = new Map(places.flatMap((place) => place.problems).map((each) => [each.href, each]));
  heldUp.replaceChildren(...[...problems.values()].map(({ href, heading }) =>
    element("p", "warning", "Not everything ran here. See ", link(href, heading), ".")));
}

function draw(howMany) {
  filter();
  // One that a link opens must be in view, however far down the list it belongs.
  const isOpened = (result) => opened.has(keyOf(result));
  if (opened.size && matching.slice(howMany).some(isOpened)) {
    matching.sort((one, other) => isOpened(other) - isOpened(one));
  }
  list.replaceChildren();
  show(howMany);
}

function startAnew() {
  opened.clear();
  draw(FIRST_ROWS);
}

function currentQuery() {
  const query = new URLSearchParams(chosenFilters());
  for (const key of opened) query.append("open", key);
  if (list.childElementCount > FIRST_ROWS) query.set("rows", list.childElementCount);
  return query;
}

function restore(query) {
  form.reset();
  for (const field of form.querySelectorAll("[name]")) {
    const value = query.get(field.name);
    if (!value) continue;
    // A value that this run lacks matches nothing. To drop it would show results that were not asked for.
    if (field.options && ![...field.options].some((each) => each.value === value)) {
      field.add(new Option(value, value));
    }
    field.value = value;
  }
  opened = new Set(query.getAll("open"));
  draw(Math.max(FIRST_ROWS, Number(query.get("rows")) || 0));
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

// The causes or problems on this page that account for a result.
function reasonsFor({ ending, place }) {
  if (ending.cause) return [ending.cause];
  if (!ending.outcomes.includes("not_run")) return [];
  const named = place.problems.filter(({ id }) => ending.words.includes(id));
  return named.length ? named : place.problems;
}

// Such as "failed (no-opencl)", in which the id is a link.
function linkedEnding(result) {
  const [{ words }, [reason]] = [result.ending, reasonsFor(result)];
  const at = reason?.id ? words.indexOf(reason.id, words.indexOf("(")) : -1;
  if (at < 0) return [words];
  return [words.slice(0, at), link(reason.href, reason.id), words.slice(at + reason.id.length)];
}

function row(result) {
  const summary = element("summary", "",
    element("span", "name", ...marked(texts[result.name])),
    element("span", "place", result.place.words),
    element("span", `mark ${result.ending.tone}`, ...linkedEnding(result)),
    element("span", "number quiet", texts[result.took]));
  const details = element("details", "", summary);
  resultOf.set(details, result);
  if (opened.has(keyOf(result))) toggle(details);
  return details;
}

function toggle(details) {
  const result = resultOf.get(details);
  if (!details.querySelector("dl")) details.append(body(result));
  details.open = !details.open;
  opened[details.open ? "add" : "delete"](keyOf(result));
}

function body(result) {
  const fields = element("dl", "");
  const add = (label, ...content) =>
    fields.append(element("dt", "", label), element("dd", "", ...content));
  const block = (text) => Object.assign(element("pre", "", ...marked(texts[text])), { tabIndex: 0 });
  for (const { href, heading } of reasonsFor(result)) {
    add(result.ending.cause ? "Cause" : "Problem", link(href, heading));
  }
  if (result.reason) add("Known", texts[result.reason]);
  if (result.assertions) add("Assertions", block(result.assertions));
  if (result.assertions !== result.output || !result.output) {
    add(result.cut ? "Output, shortened" : "Output", result.output ? block(result.output) : "none");
  }
  if (result.stack) add("Stack", Object.assign(block(result.stack), { className: "stack" }));
  if (result.noStack) add("Stack", texts[result.noStack]);
  if (result.devices) add("Ran on", texts[result.devices]);
  if (result.rerun) {
    add("Rerun", element("code", "command", texts[result.rerun]));
    addCopyButton(fields.querySelector(".command"));
  } else if (result.ending.outcomes.includes("failure")) {
    add("Rerun", data.noRerun);
  }
  if (list.dataset.history) {
    const address = new URL(list.dataset.history, location);
    address.searchParams.set("case", texts[result.name]);
    add("History", link(address, "This case in other runs"));
  }
  return fields;
}
