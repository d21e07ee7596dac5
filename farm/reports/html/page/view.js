// The view is in the address, as #section?filter=value&open=result, so a link or Back restores it.
// It is in the fragment, since a CI viewer may use the query for its own ends.

function viewIn(hash) {
  const [, section, query] = hash.match(/^#?([^?]*)\??(.*)$/s);
  return { section, query: new URLSearchParams(query) };
}

function record(section, query, { replace = false } = {}) {
  const hash = `#${section}${query.size ? `?${query}` : ""}`;
  if (hash !== location.hash) history[replace ? "replaceState" : "pushState"]("seen", "", hash);
}

function reveal({ section, query }) {
  const opened = section === "results" && query.has("open") && byId("list").querySelector("[open]");
  const place = opened || byId(section);
  document.querySelector(".sought")?.classList.remove("sought");
  if (!place) return;
  place.classList.add("sought");
  place.scrollIntoView();
  if (!opened) place.tabIndex = -1;
  (opened ? place.firstChild : place).focus({ preventScroll: true });
}

// A link to a section keeps the filters, and one with a view of its own replaces them.
function follow(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const view = viewIn(link.hash);
  record(view.section, view.query.size ? view.query : currentQuery());
  restore(viewIn(location.hash).query);
  reveal(view);
}

let isTyping = false;

function recordResults(isTyped = false) {
  // A search is one step back, and not one for each letter.
  record("results", currentQuery(), { replace: isTyping && isTyped });
  isTyping = isTyped;
}

// Without a script they lead just to the section.
for (const link of document.querySelectorAll("[data-view]")) link.href = `#results?${link.dataset.view}`;

form.addEventListener("input", (event) => {
  startAnew();
  recordResults(event.target.name === "search");
});
form.addEventListener("focusout", () => { isTyping = false; });
form.addEventListener("submit", (event) => event.preventDefault());
list.addEventListener("click", (event) => {
  const summary = event.target.closest("summary");
  if (!summary || event.target.closest("a")) return;
  event.preventDefault();
  toggle(summary.parentElement);
  recordResults();
});
byId("clear").addEventListener("click", () => {
  restore(new URLSearchParams());
  recordResults();
});
more.addEventListener("click", () => {
  show(MORE_ROWS)[0].firstChild.focus();
  record("results", currentQuery(), { replace: true });
});
document.addEventListener("click", follow);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  form.elements.search.focus();
});
addEventListener("popstate", (event) => {
  isTyping = false;
  restore(viewIn(location.hash).query);
  // The browser knows where the reader was on a step back, but not in an address that is pasted.
  if (!event.state) reveal(viewIn(location.hash));
});

byId("no-script").remove();
form.hidden = false;
restore(viewIn(location.hash).query);
const [{ type: arrival }] = performance.getEntriesByType("navigation");
if (arrival === "navigate") reveal(viewIn(location.hash));
