// Fetches the page again every few seconds, and changes only what differs, so that focus,
// selected text, scroll positions and open details stay as they are.
"use strict";

const REFRESH_MS = 2000;
const TIMEOUT_MS = 10000;

// What an element is about. One is never turned into another, so a link keeps its target.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  return `${node.nodeName} ${node.id || node.dataset.key || node.getAttribute("href") || ""}`;
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    if (kept) update(kept, child);
    return kept ?? child;
  });
  [...spare.values()].flat().forEach((child) => child.remove());
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

// Which details the visitor has opened or closed. It is kept with the address, for Back.
const toggled = () => history.state ?? {};

function settle() {
  for (const [id, open] of Object.entries(toggled())) {
    document.getElementById(id)?.toggleAttribute("open", open);
  }
  // Name the game in the address, or a new game could take this one's place.
  const { game } = document.getElementById("live").dataset;
  if (game !== undefined) setQuery("game", game);
}

function setQuery(name, value) {
  const query = new URLSearchParams(location.search);
  if (query.get(name) === value) return;
  query.set(name, value);
  history.replaceState(history.state, "", `?${query}${location.hash}`);
}

// Behind a proxy, or a worker that passes reads on, only the browser knows the address it used.
function showOrigin(page) {
  const origin = new URL(".", location.origin + location.pathname).href.slice(0, -1);
  page.querySelectorAll(".origin").forEach((place) => (place.textContent = origin));
}

function show(page) {
  const focused = document.activeElement;
  showOrigin(page);
  document.title = page.title;
  update(document.getElementById("live"), page.getElementById("live"));
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // a move loses it
  settle();
}

function warn(text) {
  const banner = document.getElementById("unreachable");
  banner.hidden = !text;
  banner.textContent = text && `${text} These are the last figures that it gave.`;
}

let timer;
let latest = 0;

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  // A browser refuses to fetch an address that holds a login, and sends the login by itself.
  const address = new URL(location.pathname + location.search, location.origin);
  for (const [id, open] of Object.entries(toggled())) {
    if (open) address.searchParams.append("open", id);
  }
  try {
    const response = await fetch(address, {
      headers: { "Gh-Stream-Refresh": "1" },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const text = await response.text();
    if (turn !== latest) return;
    const page = new DOMParser().parseFromString(text, "text/html");
    if (page.getElementById("live")) {
      show(page);
      warn("");
    } else if (response.status === 401) {
      warn("The evaluator no longer takes this page's token: reload to sign in again.");
    } else {
      const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
      warn(`The evaluator does not answer: ${isPlain ? text.trim() : `status ${response.status}`}.`);
    }
  } catch {
    if (turn !== latest) return;
    warn("The evaluator does not answer.");
  }
  timer = setTimeout(refreshIfSeen, REFRESH_MS);
}

function refreshIfSeen() {
  if (!document.hidden) refresh();
}

document.addEventListener("visibilitychange", refreshIfSeen);

document.addEventListener("input", ({ target }) => {
  setQuery(target.name, target.value);
  refresh();
});

document.addEventListener("click", ({ target }) => {
  const details = target.closest("summary")?.parentElement;
  if (details?.id) history.replaceState({ ...toggled(), [details.id]: !details.open }, "");
  if (target.matches(".copy")) {
    // The Clipboard API is missing on plain HTTP, and this way also shows what was copied.
    getSelection().selectAllChildren(target.previousElementSibling);
    document.execCommand("copy");
  }
});

timer = setTimeout(refreshIfSeen, Object.keys(toggled()).length ? 0 : REFRESH_MS);
showOrigin(document);
settle();
