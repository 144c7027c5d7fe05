// The views that show a grid of cards: a tag's pictures, the questions worth asking, and the findings.

import {
  $, counted, element, enqueue, entry, get, matching, neverSuggest, newScreen, noun, number, percent, picture, preload,
  quietly, record, state, tagging, told, verdicts,
} from "./state.js";

const LISTED_TAGS = 300;
let place = {};  // view, label, unlikely, skip, cards, cursor
let columns = 1;
let tagOrder = [];
let findings = null;

const left = () => new Map(state.summary.counts);
const isOpen = (card) => card.label && card.value === null;
const go = (to) => state.go(to);

// A grid holds what fits in the window, so "the rest" are all in sight.
function fit() {
  const grid = $("grid");
  const style = getComputedStyle(grid);
  const many = (length, name) => Math.max(1, Math.floor(length / parseFloat(style.getPropertyValue(name))));
  columns = many(grid.clientWidth, "--card-width");
  return columns * many(grid.clientHeight, "--card-height");
}

async function load() {
  const size = fit();
  const wanted = { count: 2 * size, skip: place.skip };
  let cards;
  if (place.view === "tag") {
    cards = await get("by-tag", { ...wanted, label: place.label ?? "", unlikely: place.unlikely ? 1 : "" });
  } else if (place.view === "asking") {
    cards = await get("worth-asking", wanted);
  } else {
    cards = (findings?.cards ?? []).filter((card) => card.value === null).slice(place.skip, place.skip + wanted.count);
  }
  Object.assign(place, { cards: cards.slice(0, size), cursor: 0 });
  newScreen();
  render();
  preload(cards, "small");
}

// The audit can take a while, so the page goes on without it.
async function fetchFindings() {
  findings = null;
  const found = await get("findings");
  enqueue(() => {
    findings = found;
    if (state.view === gridView && place.view === "findings" && !place.cards?.length) return load();
  });
}

// Takes in what another tab, or an undo, has changed.
async function refresh() {
  const asked = place.cards.filter((card) => card.label);
  const values = await get("answers", {}, asked.map((card) => [card.content, card.label]));
  asked.forEach((card, index) => setValue(card, values[index]));
  render();
}

function setValue(card, value) {
  card.value = value;
  for (const same of findings?.cards ?? []) {
    if (same.content === card.content && same.label === card.label) same.value = value;
  }
}

async function answer(index, value, { moveOn = false } = {}) {
  const card = place.cards[index];
  if (!card?.label) return;
  place.cursor = index;
  await record(told(card, value), [entry("answer", card, value, "grid")]);
  setValue(card, value);
  if (place.view !== "tag" && !place.cards.some((each) => each.value === null)) return load();
  if (moveOn) place.cursor = Math.min(index + 1, place.cards.length - 1);
  render();
}

async function answerRest(value) {
  const rest = place.cards.filter(isOpen);
  const text = `${value ? "accepted" : "rejected"} “${place.label}” for ${counted(rest.length, "picture")}`;
  if (rest.length) await record(text, [], rest.map((card) => entry("answer", card, value, "grid")));
  await load();
}

async function skip() {
  const before = place.skip;
  place.skip += place.cards.filter((card) => card.value === null).length;
  await load().catch((error) => { place.skip = before; throw error; });
}

const listedTags = () => matching(tagOrder, $("tag-search").value);

function nextTag() {
  const counts = left();
  const at = tagOrder.indexOf(place.label);
  return [...tagOrder.slice(at + 1), ...tagOrder.slice(0, Math.max(at, 0))].find((label) => counts.get(label));
}

function stepTag(step) {
  const listed = listedTags();
  const label = listed[listed.indexOf(place.label) + step];
  return label !== undefined && go({ view: "tag", label });
}

// The order holds still until the model changes, although the counts fall.
export function orderTags({ anew = false } = {}) {
  const counts = left();
  const kept = anew ? [] : tagOrder.filter((label) => counts.has(label));
  if (kept.length === counts.size) tagOrder = kept;
  else tagOrder = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
}

function renderTags() {
  const counts = left();
  const listed = listedTags();
  const first = Math.max(0, listed.indexOf(place.label) - LISTED_TAGS + 10);
  const shown = listed.slice(first, first + LISTED_TAGS);
  const more = listed.length - shown.length;
  const remark = !listed.length ? "No tag matches." : more ? `Search to find ${number(more)} more.` : "";
  const button = (label) => element("button", {
    tabIndex: -1, title: label, onclick: () => enqueue(() => go({ view: "tag", label })),
  }, element("span", {}, label), element("small", {}, counts.get(label) ? number(counts.get(label)) : ""));
  update($("tag-list"), shown.indexOf(place.label), [
    ...shown.map((label) => [`${counts.get(label)} ${label}`, () => button(label)]),
    [remark, () => element("small", {}, remark)],
  ]);
}

// Gives `parent` a child for each [key, make], and marks the current one. A child whose key is
// the same as before stays, so that a key press redraws only what it changed.
function update(parent, current, children) {
  while (parent.children.length > children.length) parent.lastChild.remove();
  children.forEach(([key, make], index) => {
    const old = parent.children[index];
    const child = old?.key === key ? old : Object.assign(make(), { key });
    if (child !== old) old ? old.replaceWith(child) : parent.append(child);
    child.ariaCurrent = index === current ? "true" : null;
  });
}

function open(card) {
  if (!card) return;
  const tour = place.cards.map((each) => each.content);
  return go({ view: "picture", content: card.content, label: card.label, tour: [...new Set(tour)], from: place });
}

// A tile may outlive the card that it was made from, so its buttons go by its index.
function cardElement(card, index) {
  const act = (command) => () => enqueue(command, { onThisScreen: true });
  const marks = place.view === "tag";
  const shown = element("button", {
    className: "photo", tabIndex: -1, title: card.image,
    onclick: act(() => marks ? answer(index, place.cards[index].value === false ? null : false) : open(card)),
  }, picture(card, "small"));
  const opener = marks && element("button", {
    className: "quiet open", title: "Open this picture", onclick: act(() => open(card)),
  }, percent(card.confidence), element("span", { className: "muted" }, "⤢"));
  const title = card.label ? `${card.label}${tagging ? "?" : ""}` : card.title ?? card.image;
  const asked = !marks && element("b", { className: "asked", title }, title);
  const buttons = card.label ? verdicts({ ...card }, (value) => answer(index, value)) : [];
  const verdict = card.value === true ? "accept" : card.value === false ? "reject" : "";
  const made = element("article", { className: `tile ${verdict}` },
    shown, card.reason && element("p", {}, card.reason), element("footer", {}, opener, asked, ...buttons));
  Object.assign(made.dataset, { image: card.image, label: card.label });
  return made;
}

function emptyText() {
  if (place.view === "findings" && !findings) return "Looking for mistakes in your labels…";
  if (place.view === "findings") return findings.problem ?? "No possible mistake is left to look at.";
  if (place.view === "asking") return tagging ? "No question is left." : `No picture without a ${noun} is left.`;
  if (place.label === undefined) return "There is no tag to suggest.";
  return `No ${place.unlikely ? "" : "likely "}picture is left for this tag.`;
}

function emptyElement() {
  const again = (text, changes) => element("button", { onclick: () => enqueue(() => go({ ...place, cards: null, ...changes })) }, text);
  return element("div", { className: "empty" }, element("p", {}, emptyText()), element("div", { className: "row" },
    place.view === "tag" && place.label !== undefined && !place.unlikely && again("Show less likely pictures", { unlikely: true }),
    place.skip > 0 && again(`Show the ${number(place.skip)} skipped`, { skip: 0 })));
}

function hint() {
  if (place.view === "tag") return place.cards.length ? "Mark the wrong ones, then accept the rest." : "";
  if (place.view === "findings" && place.cards.some((card) => card.label)) return `Is the ${noun} true of the picture?`;
  if (place.view === "findings") return place.cards.length ? "Mend these in your own files." : "";
  return tagging ? "These answers teach the model most. Retrain now and then."
    : place.cards.some((card) => card.reason) ? `The most doubtful ${noun}s come first.`
    : `These differ most from each other, and from any picture that has a ${noun}.`;
}

function render() {
  const { view, cards } = place;
  const rest = cards.filter(isOpen).length;
  const grid = $("grid");
  grid.style.setProperty("--rows", Math.max(fit() / columns, Math.ceil(cards.length / columns)));
  grid.style.setProperty("--columns", columns);
  const tiles = cards.map((card, index) => [JSON.stringify([view, card]), () => cardElement(card, index)]);
  if (cards.length) update(grid, place.cursor, tiles);
  else grid.replaceChildren(emptyElement());
  grid.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  $("grid-hint").textContent = hint();
  $("verdict-keys").hidden = !cards.some((card) => card.label);
  $("skip").disabled = !cards.length;
  $("reject-rest").hidden = view !== "tag" || !rest;
  $("reject-rest").firstChild.textContent = `Reject ${rest}`;
  let proceed = "";
  if (view === "tag") proceed = rest ? `Accept ${rest}` : cards.length ? "Next" : nextTag() === undefined ? "Worth asking" : "Next tag";
  else if (view === "asking" && !tagging && cards.length) proceed = `Write ${noun}s`;
  $("proceed").hidden = !proceed;
  $("proceed").firstChild.textContent = proceed;
  if (view === "tag") renderTags();
}

function move(step) {
  if (place.cards[place.cursor + step]) place.cursor += step;
  render();
}

function proceed() {
  if (place.view !== "tag") return open(place.cards[place.cursor]);
  if (place.cards.length) return answerRest(true);
  const label = nextTag();
  return go(label === undefined ? { view: "asking" } : { view: "tag", label });
}

async function block() {
  const label = place.view === "tag" ? place.label : tagging && place.cards[place.cursor]?.label;
  if (!label || place.view === "findings") return;
  const next = nextTag();
  await neverSuggest(label, true);
  await (place.view === "tag" ? go({ view: "tag", label: next }) : load());
}

export const gridView = {
  section: $("grid-view"),
  place: () => place,
  refresh,
  reload: () => go({ view: place.view, label: place.label, unlikely: place.unlikely }),
  search: () => place.view === "tag" ? $("tag-search") : null,

  async show(to) {
    const arriving = to.view !== place.view;
    place = { skip: 0, ...to, cards: to.cards ?? [], cursor: to.cursor ?? 0 };
    if (place.view === "tag" && !tagOrder.includes(place.label)) Object.assign(place, { label: tagOrder[0], cards: [] });
    if (place.view === "findings" && (arriving || !findings)) quietly(fetchFindings());
    this.section.dataset.list = place.view;
    $("grid-title").textContent = $("grid-title").title = place.label ?? "";
    const restored = place.cards.length > 0;
    if (restored || arriving) render();
    await (restored ? refresh() : load().catch((error) => { render(); throw error; }));
    $("tag-list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  },

  // Commands that answer, which hold only for the pictures that were on the screen.
  answering: {
    accept: () => answer(place.cursor, true, { moveOn: true }),
    reject: () => answer(place.cursor, false, { moveOn: true }),
    toggle: () => answer(place.cursor, place.cards[place.cursor]?.value === null ? false : null),
    rejectRest: () => place.view === "tag" && answerRest(false),
    proceed,
    block,
  },
  moving: {
    left: () => move(-1),
    right: () => move(1),
    up: () => move(-columns),
    down: () => move(columns),
    open: () => open(place.cards[place.cursor]),
    nextTag: () => place.view === "tag" && stepTag(1),
    previousTag: () => place.view === "tag" && stepTag(-1),
    skip,
  },
};

$("tag-search").addEventListener("input", renderTags);
$("tag-search").addEventListener("keydown", (event) => {
  const [label] = listedTags();
  if (event.key !== "Enter" || label === undefined) return;
  event.target.value = "";
  event.target.blur();
  enqueue(() => go({ view: "tag", label }));
});
addEventListener("resize", () => state.view === gridView && render());
