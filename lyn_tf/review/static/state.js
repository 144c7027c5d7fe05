// What the views share: the server's summary, the queue of commands, and the actions to undo.

export const $ = (id) => document.getElementById(id);
export const noun = document.querySelector("header").dataset.noun;
export const tagging = "tagging" in document.querySelector("header").dataset;
export const byTouch = matchMedia("(hover: none)").matches;
export const state = { summary: null, view: null };

export const number = new Intl.NumberFormat("en").format;
export const counted = (count, what) => `${number(count)} ${what}${count === 1 ? "" : "s"}`;
export const percent = (confidence) => `${Math.floor(100 * confidence)}%`;
const folded = (text) => text.normalize().toLowerCase().replace(/\s+/g, " ").trim();

// Makes an element. Children that are strings become text, so a label is never markup.
export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function picture(card, size) {
  return element("img", { src: `pictures/${size}/${card.content}`, alt: card.image, draggable: false });
}

// The buttons that accept and reject a card's label. Pressed again, one takes its answer back.
export function verdicts(card, give) {
  return [[true, "accept", "✓", "Accept"], [false, "reject", "✕", "Reject"]].map(([value, className, sign, verb]) =>
    element("button", {
      className: `verdict ${className}`, title: verb, ariaLabel: `${verb} ${card.label}`, ariaPressed: card.value === value,
      onclick: () => enqueue(() => give(card.value === value ? null : value), { onThisScreen: true }),
    }, sign));
}

// Fetches pictures one at a time, so that a save never waits behind them.
let wanted = [];
export async function preload(cards, size) {
  const own = wanted = cards;
  for (const card of cards) {
    if (wanted === own) await picture(card, size).decode().catch(() => {});
  }
}

// Commands run one after another, so keys that are pressed during a save are not lost. One that
// answers is dropped if other pictures have come by its turn, or came just before it, as with a
// double tap, since the user has not seen those.
export const GLANCE_MILLISECONDS = 500;
const main = document.querySelector("main");
let queue = Promise.resolve();
let waiting = 0;
let screen = 0;
let glance;
class Failure extends Error {}

export function newScreen() {
  screen++;
  main.classList.add("fresh");
  clearTimeout(glance);
  glance = setTimeout(() => main.classList.remove("fresh"), GLANCE_MILLISECONDS);
}

export function enqueue(command, { onThisScreen = false } = {}) {
  const seen = main.classList.contains("fresh") ? null : screen;
  waiting++;
  main.ariaBusy = true;
  queue = queue
    .then(() => onThisScreen && seen !== screen ? null : command())
    .catch((error) => error instanceof Failure ? screen++ : reportError(error))
    .then(() => {
      if (--waiting) return;
      main.ariaBusy = false;
      document.dispatchEvent(new Event("settled"));
    });
}

// Gives the server's JSON. An error has its sentence, and the status if the server answered.
export async function ask(path, query = {}, body = undefined) {
  const sending = body && { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, sending).catch(() => null);
  if (response?.ok) return response.json();
  const message = response ? await response.text() : "The server does not answer. The page goes on when it is back.";
  throw Object.assign(new Failure(message), { status: response?.status });
}

// The same, and it shows the error.
export const get = (...request) => ask(...request).catch((error) => {
  if (!$("saving").textContent.startsWith("Not saved")) showSaving("failed", error.message);
  throw error;
});

// For a request outside the queue. `get` has already shown why it failed.
export const quietly = (promise) => promise.catch((error) => error instanceof Failure || reportError(error));

export function showSummary(summary) {
  state.summary = summary;
  document.dispatchEvent(new Event("summary"));
}

async function send(path, data) {
  const summary = await (await save(path, data))?.json().catch(() => showSaving("failed", "Not saved. Try again."));
  if (!summary) throw new Failure();
  showSummary(summary);
  return summary;
}

const UNDO_STEPS = 100;
const actions = JSON.parse(sessionStorage.getItem(`actions ${noun}`) ?? "[]");
let unconfirmed = null;

function showUndo() {
  for (const button of document.querySelectorAll("[data-command=undo]")) {
    button.disabled = !actions.length;
    button.title = actions.length ? `Undo: ${actions.at(-1).text}` : "";
  }
}
showUndo();
addEventListener("pagehide", () => sessionStorage.setItem(`actions ${noun}`, JSON.stringify(actions.slice(-UNDO_STEPS))));

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export const entry = (kind, { content, image, label }, value, how = "picture") => ({ kind, content, image, label, value, how });
export const told = (card, value) => `${value === null ? "took back" : value ? "accepted" : "rejected"} “${card.label}”`;

// Returns once the entries are on the server's disk, and otherwise ends the command.
// `rest` are answers in bulk, which yield to any that another tab has given.
export async function record(text, entries, rest = []) {
  const place = structuredClone(state.view.place());
  const sent = JSON.stringify([entries, rest]);
  // If only the reply was lost, the same key keeps a second try from being stored twice.
  if (unconfirmed?.sent !== sent) unconfirmed = { sent, key: newKey() };
  const { key } = unconfirmed;
  const { kept } = await send("record", { key, entries, rest });
  unconfirmed = null;
  actions.push({ key, text, place });
  showUndo();
  if (kept) showSaving("saved", `Saved. Kept ${counted(kept, "answer")} given elsewhere`);
}

// Takes back this tab's last action, and gives the place at which it was made.
export async function undoLast() {
  if (!actions.length) return null;
  await send("undo", { key: actions.at(-1).key });
  unconfirmed = null;
  const { place } = actions.pop();
  showUndo();
  showSaving("saved", "Undone");
  return place;
}

export const neverSuggest = (label, value) =>
  record(`${value ? "never" : "again"} suggest “${label}”`, [entry("never", { label }, value)]);

export function knownLabels() {
  return (state.summary.counts ?? []).map(([label]) => label);
}

// The labels that hold a typed text: first an equal one, then those that begin with it.
export function matching(labels, text) {
  const typed = folded(text);
  const rank = (label) => (folded(label) !== typed) + !folded(label).startsWith(typed);
  return typed ? labels.filter((label) => folded(label).includes(typed)).sort((a, b) => rank(a) - rank(b)) : labels;
}

// The known spelling of a tag that was typed in another letter case.
export function spelling(text) {
  const typed = text.replace(/\s+/g, " ").trim();
  const known = knownLabels();
  return known.includes(typed) ? typed : known.find((label) => folded(label) === folded(typed)) ?? typed;
}

// Gives `parent` a child for each [key, make], and marks the current one. A child whose key is
// the same as before stays, so that a key press redraws only what it changed.
export function update(parent, current, children) {
  while (parent.children.length > children.length) parent.lastChild.remove();
  children.forEach(([key, make], index) => {
    const old = parent.children[index];
    const child = old?.key === key ? old : Object.assign(make(), { key });
    if (child !== old) old ? old.replaceWith(child) : parent.append(child);
    child.ariaCurrent = index === current ? "true" : null;
  });
}
