
// The element with data-refresh is renewed every so many seconds: from this page, or from its
// data-source. The reader's place, focus and selection stay.

const TIMEOUT = 30000;
const part = document.querySelector("[data-refresh]");
let shown = part.innerHTML;

function replaceWith(next) {
  const focused = part.contains(document.activeElement) && document.activeElement.href;
  shown = next.innerHTML;
  part.replaceChildren(...next.childNodes);
  [...part.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const options = { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT) };
  const response = await fetch(part.dataset.source ?? location.href, options);
  // The run has ended, or the reader has to sign in again.
  if (response.type === "opaqueredirect" || response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  // Without the head, whose styles this page's policy may not allow.
  const [body] = (await response.text()).match(/<body>.*/s);
  const next = new DOMParser().parseFromString(body, "text/html").getElementById(part.id);
  part.dataset.refresh = next.dataset.refresh ?? part.dataset.refresh;
  if (next.innerHTML !== shown && getSelection().isCollapsed) replaceWith(next);
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const untilSeen = () => new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

async function keepRefreshing() {
  for (let took = 0; Number(part.dataset.refresh); ) {
    // A page that is slow to make is asked for less often.
    await pause(Math.max(part.dataset.refresh * 1000, Math.min(took * 4, TIMEOUT)));
    if (document.hidden) await untilSeen();
    const start = performance.now();
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
    took = performance.now() - start;
  }
}

keepRefreshing();
