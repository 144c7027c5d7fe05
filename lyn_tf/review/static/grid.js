// The views that show a grid of cards: a tag's pictures, a search, the questions worth asking, and the findings.

import { areUnlikely, emptyText, hint } from "./advice.js";
import {
  $, byTouch, counted, element, enqueue, entry, get, neverSuggest, newScreen, noun, number, percent, picture, preload,
  quietly, record, spelling, state, tagging, told, update, verdicts,
} from "./state.js";
import { firstTag, isListed, nextTag, renderTags, tagBeside } from "./tag_list.js";

// view, skip, cards, cursor; label and which, or text and like; and once it has loaded, standing or problem
let place = {};
let columns = 1;
let findings = null;
let lastSearch = {};

const go = (to) => state.go(to);
const isTaken = () => state.summary.taken?.includes(place.label);
const isSuggesting = () => place.view === "tag" && place.which !== "having";

// In a grid with no likely picture, the few right ones are marked, and Enter accepts none.
const isUnlikely = () => isSuggesting() && areUnlikely(place);
const isBroken = (image) => image.complete && !image.naturalWidth;

// "The rest" are the unanswered cards whose pictures can be seen, so not one whose file has gone.
function rest() {
  const images = $("grid").querySelectorAll("img");
  return place.cards.filter((card, index) => card.value === null && images[index]?.naturalWidth);
}

// A grid holds what fits in the window, so the rest are all in sight.
function fit() {
  const grid = $("grid");
  const style = getComputedStyle(grid);
  const many = (length, name) => Math.max(1, Math.floor(length / parseFloat(style.getPropertyValue(name))));
  columns = many(grid.clientWidth, "--card-width");
  return columns * many(grid.clientHeight, "--card-height");
}

async function fetchCards(count) {
  const { view, skip, label, which, text = "", like = "" } = place;
  if (view === "tag") return get("by-tag", { count, skip, label, which });
  if (view === "asking") return { cards: await get("worth-asking", { count: 2 * count, skip }) };
  if (view === "search") return text || like ? get("search", { count: 2 * count, skip, text, like }) : {};
  return findings && { ...findings, cards: findings.cards.filter((card) => card.value === null).slice(skip) };
}

async function load() {
  const size = fit();
  const found = await fetchCards(size).catch((error) => {
    Object.assign(place, { cards: [], standing: null, problem: "The pictures could not be loaded." });
    render();
    throw error;
  });
  const { cards = [], next = [], problem, ...standing } = found ?? {};
  Object.assign(place, { cards: cards.slice(0, size), cursor: 0, problem, standing: found && standing });
  if (place.view === "tag") state.summary.counts.find(([label]) => label === place.label)?.splice(1, 1, standing.likely);
  newScreen();
  render();
  preload([...cards, ...next].slice(0, 2 * size), "small");
}

// The audit can take a while, so the page goes on without it.
async function fetchFindings() {
  findings = null;
  const found = await get("findings");
  enqueue(() => {
    findings = found;
    if (state.view === gridView && place.view === "findings" && !place.cards.length) return load();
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

// A search has no name yet, so its marks wait until it gets one.
async function answer(index, value, { moveOn = false } = {}) {
  const card = place.cards[index];
  const isMark = tagging && place.view === "search";
  if (!(card?.label || (card && isMark))) return;
  place.cursor = index;
  if (place.which === "having") value ??= true;
  if (!isMark) await record(told(card, value), [entry("answer", card, value, isSuggesting() ? "grid" : "picture")]);
  setValue(card, value);
  if (["asking", "findings"].includes(place.view) && !place.cards.some((each) => each.value === null)) return load();
  if (moveOn) place.cursor = Math.min(index + 1, place.cards.length - 1);
  render();
}

const toggle = (index) => answer(index, place.cards[index]?.value === isUnlikely() ? null : isUnlikely());

async function answerRest(value) {
  const seen = rest();
  if (!seen.length && [...$("grid").querySelectorAll("img")].some((image) => !image.complete)) return;
  const text = `${value ? "accepted" : "rejected"} “${place.label}” for ${counted(seen.length, "picture")}`;
  if (seen.length) await record(text, [], seen.map((card) => entry("answer", card, value, "grid")));
  else place.skip += place.cards.filter((card) => card.value === null).length;
  if (place.which === "best") place.which = "doubtful";
  await load();
}

// Those that are ticked, or if none is, all that are not marked as wrong.
function foundToTag() {
  const ticked = place.cards.filter((card) => card.value);
  return ticked.length ? ticked : rest();
}

async function nameSearch(label) {
  const asEntry = (card) => entry("answer", { ...card, label }, card.value ?? true, "grid");
  const marked = place.cards.filter((card) => card.value !== null);
  await record(`made “${label}” a tag`, [entry("never", { label }, false), ...marked.map(asEntry)], foundToTag().filter((card) => !card.value).map(asEntry));
  await go({ view: "tag", label });
}

async function takeRest() {
  if ($("take-rest").hidden) return;
  const { label } = place;
  const value = !isTaken();
  await record(`${value ? "took" : "gave back"} the rest of “${label}”`, [entry("rest", { label }, value, "grid")]);
  await (value && nextTag(label) !== undefined ? go({ view: "tag", label: nextTag(label) }) : render());
}

async function skip() {
  const before = place.skip;
  const stays = (card) => place.view === "search" || (place.which === "having" ? card.value !== false : card.value === null);
  place.skip += place.cards.filter(stays).length;
  await load().catch((error) => { place.skip = before; throw error; });
}

function stepTag(step) {
  const label = tagBeside(place.label, step);
  return label !== undefined && go({ view: "tag", label });
}

function open(card) {
  if (!card) return;
  const tour = place.cards.map((each) => each.content);
  return go({ view: "picture", content: card.content, label: card.label, asked: card.label, tour: [...new Set(tour)], from: place });
}

// A tile may outlive the card that it was made from, so its buttons go by its index.
function cardElement(card, index) {
  const act = (command) => () => enqueue(command, { onThisScreen: true });
  const marks = place.view === "tag" || (tagging && place.view === "search");
  const shown = element("button", {
    className: "photo", tabIndex: -1, title: card.image,
    onclick: act(() => marks && !byTouch ? toggle(index) : open(place.cards[index])),
  }, Object.assign(picture(card, "small"), { onload: renderActions, onerror: renderActions }));
  const opener = marks && element("button", {
    className: "quiet open", title: "Open this picture", onclick: act(() => open(place.cards[index])),
  }, card.confidence !== undefined && percent(card.confidence), element("span", { className: "muted" }, "⤢"));
  const title = card.label ? `${card.label}${tagging ? "?" : ""}` : card.title ?? card.image;
  const asked = !marks && element("b", { className: "asked", title }, title);
  const buttons = card.label || marks ? verdicts({ ...card, label: card.label ?? card.image }, (value) => answer(index, value)) : [];
  const verdict = card.value === true && place.which !== "having" ? "accept" : card.value === false ? "reject" : "";
  const made = element("article", { className: `tile ${verdict}` }, shown, card.reason && element("p", {}, card.reason),
    element("footer", {}, opener, asked, ...buttons.slice(place.which === "having" ? 1 : 0)));
  Object.assign(made.dataset, { image: card.image, label: card.label });
  return made;
}

function emptyElement() {
  const again = (text, changes) => element("button", { onclick: () => enqueue(() => go({ ...place, cards: null, ...changes })) }, text);
  const mayHaveMore = isSuggesting() && place.standing && place.which !== "unlikely";
  return element("div", { className: "empty" }, element("p", {}, emptyText(place)), element("div", { className: "row" },
    mayHaveMore && again("Show less likely pictures", { which: "unlikely" }),
    place.skip > 0 && again(`Show the ${number(place.skip)} skipped`, { skip: 0 })));
}

function setButton(id, text) {
  $(id).hidden = !text;
  $(id).firstChild.textContent = text || "";
}

function renderActions() {
  const { view, cards, standing } = place;
  const count = isSuggesting() ? rest().length : 0;
  const isLoading = [...$("grid").querySelectorAll("img")].some((image) => !image.complete);
  let proceed = "";
  if (isSuggesting() && cards.length && !isUnlikely()) proceed = count || isLoading ? `Accept ${count}` : "Next";
  else if (isSuggesting() && standing) proceed = nextTag(place.label) === undefined ? "Worth asking" : "Next tag";
  else if (view === "search" && tagging && cards.length) proceed = "Make it a tag";
  else if (view === "asking" && !tagging && cards.length) proceed = `Write ${noun}s`;
  setButton("proceed", proceed);
  setButton("reject-rest", count && `Reject ${count}`);
}

function render() {
  const { view, cards, standing, which } = place;
  const grid = $("grid");
  grid.style.setProperty("--rows", Math.max(fit() / columns, Math.ceil(cards.length / columns)));
  grid.style.setProperty("--columns", columns);
  const tiles = cards.map((card, index) => [JSON.stringify([view, which === "having", card]), () => cardElement(card, index)]);
  if (cards.length) update(grid, place.cursor, tiles);
  else grid.replaceChildren(emptyElement());
  $("grid-hint").textContent = hint(place, isTaken());
  $("advice").classList.toggle("settled", isSuggesting() && Boolean(standing?.settled || isTaken()));
  const likely = new Map(state.summary.counts).get(place.label);
  const offersRest = isSuggesting() && standing && likely > 0 && (standing.settled || standing.having > (byTouch ? 30 : 0));
  setButton("take-rest", isSuggesting() && isTaken() ? "Give back" : offersRest && `Take all ${number(likely)} likely`);
  $("take-rest").className = standing?.settled && !isTaken() ? "primary" : "";
  $("having").ariaPressed = which === "having";
  $("having").firstChild.textContent = `Tagged${standing?.having === undefined ? "" : `: ${number(standing.having)}`}`;
  $("verdict-keys").hidden = !(cards.some((card) => card.label) || (tagging && view === "search"));
  $("skip").disabled = !cards.length;
  $("skip").firstChild.textContent = view === "search" || which === "having" ? "More" : "Skip";
  renderActions();
  if (view === "tag") renderTags();
}

function move(step) {
  if (place.cards[place.cursor + step]) place.cursor += step;
  render();
}

function proceed() {
  if (place.view === "search" && tagging && place.cards.length) {
    $("name-search").elements[0].value = place.text ?? "";
    $("name-search").elements[1].textContent = `Tag ${counted(foundToTag().length, "picture")}`;
    $("naming").showModal();
    return $("name-search").elements[0].select();
  }
  if (place.view !== "tag") return open(place.cards[place.cursor]);
  if (!isSuggesting() || !place.standing) return;
  if (!isUnlikely()) return answerRest(true);
  const label = nextTag(place.label);
  return go(label === undefined ? { view: "asking" } : { view: "tag", label });
}

async function block() {
  const label = place.view === "tag" ? place.label : tagging && place.cards[place.cursor]?.label;
  if (!label || place.view === "findings") return;
  const next = nextTag(place.label);
  await neverSuggest(label, true);
  await (place.view === "tag" ? go({ view: "tag", label: next }) : load());
}

export const gridView = {
  section: $("grid-view"),
  place: () => place,
  refresh,
  reload: () => go({ ...place, cards: null, skip: 0 }),
  // Pictures that are in view stay as they are, unless their files have moved.
  catchUp: () => (place.cards.length && ![...$("grid").querySelectorAll("img")].some(isBroken)) || place.view === "findings" ? render() : go({ ...place, cards: null }),
  field: (key) => key === "/" && (place.view === "tag" ? $("tag-search") : place.view === "search" && $("query-text")),

  async show(to) {
    const arriving = to.view !== place.view;
    const remembered = to.view === "search" && !("text" in to || "like" in to) ? lastSearch : {};
    place = { skip: 0, ...to.view === "tag" && { which: "best" }, ...remembered, ...to, cards: to.cards ?? [], cursor: to.cursor ?? 0 };
    if (place.view === "tag" && !isListed(place.label)) Object.assign(place, { label: firstTag(), which: "best", skip: 0, cards: [] });
    if (place.view === "findings" && (arriving || !findings)) quietly(fetchFindings());
    this.section.dataset.list = place.view;
    $("grid-title").textContent = $("grid-title").title = place.label ?? "";
    if (place.view === "search") showQuery();
    const restored = place.cards.length > 0;
    if (restored) place.cards = place.cards.slice(0, fit());
    else Object.assign(place, { standing: null, problem: null });
    if (restored || arriving || place.view === "search") render();
    await (restored ? refresh() : load());
    $("tag-list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  },

  // Commands that answer, which hold only for the pictures that were on the screen.
  answering: {
    accept: () => answer(place.cursor, true, { moveOn: true }),
    reject: () => answer(place.cursor, false, { moveOn: true }),
    toggle: () => place.cards[place.cursor]?.value !== null && place.which !== "having" ? answer(place.cursor, null) : toggle(place.cursor),
    rejectRest: () => isSuggesting() && answerRest(false),
    proceed,
    takeRest,
    block,
  },
  moving: {
    left: () => move(-1),
    right: () => move(1),
    up: () => move(-columns),
    down: () => move(columns),
    open: () => open(place.cards[place.cursor]),
    similar: () => place.cards.length && go({ view: "search", like: place.cards[place.cursor].content, text: "" }),
    having: () => place.view === "tag" && go({ view: "tag", label: place.label, which: place.which === "having" ? "best" : "having" }),
    nextTag: () => place.view === "tag" && stepTag(1),
    previousTag: () => place.view === "tag" && stepTag(-1),
    skip,
  },
};

function showQuery() {
  const { text = "", like } = place;
  lastSearch = { text, like };
  Object.assign($("query-text"), { value: text, placeholder: like ? "Like the first picture" : "What does the picture show?" });
  if (!(text || like) && !byTouch) $("query-text").focus();
}

$("query").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = $("query-text").value.trim();
  document.activeElement.blur();
  if (text) enqueue(() => go({ view: "search", text }));
});
$("query-text").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  $("query").requestSubmit();
});
$("name-search").addEventListener("submit", (event) => {
  event.preventDefault();
  const label = spelling(event.target.elements[0].value);
  $("naming").close();
  if (label) enqueue(() => place.view === "search" && nameSearch(label));
});

// What no longer fits is left for the next grid. A phone's keyboard takes room only for a while.
function refit() {
  if (state.view !== gridView || document.activeElement.matches("input")) return;
  place.cards = place.cards.slice(0, fit());
  place.cursor = Math.min(place.cursor, Math.max(place.cards.length - 1, 0));
  render();
}
new ResizeObserver(refit).observe($("grid"));
addEventListener("focusout", () => byTouch || setTimeout(refit));
