// The view of one picture: its own labels, the suggestions, and the neighbors that they came from.

import {
  $, element, enqueue, entry, get, knownLabels, matching, neverSuggest, newScreen, noun, number, percent, picture, preload,
  quietly, record, spelling, state, tagging, told, verdicts,
} from "./state.js";

const POLL_MILLISECONDS = 250;
const COMPLETIONS = 6;
const TITLES = { own: `Its own ${noun}s`, answered: "Your answers", suggested: "Suggested" };
const field = $("new-label");

let place = {};  // view, content, label; and if it was opened from a grid, that grid and its pictures
let page = { rows: [] };
let isLast = false;  // whether Enter found no later picture that needs a caption
let editing = null;
let completions = [];
let chosen = -1;
let poll;
let neighborsOf = "";

const cursor = () => page.rows.findIndex((row) => row.label === place.label);
const current = () => page.rows[cursor()];
const isUndecided = (row) => row.value === null && row.group !== "own";

const draftKey = (content) => `${noun} draft ${content}`;

// What was typed for a picture and not added stays in the browser, also through a reload.
function keepDraft() {
  if (field.value) localStorage.setItem(draftKey(page.content), JSON.stringify([field.value, editing]));
  else localStorage.removeItem(draftKey(page.content));
}

function tellOfDraft() {
  if (field.value.trim()) showSaving("warned", `Your text for ${page.image} is not added. It stays there as a draft.`);
}

async function load(step = 0, { toOpen = false } = {}) {
  const [wasPending, earlier] = [page.pending, page.content];
  const filters = { search: $("search").value, show: $("show").value, open: toOpen ? 1 : "" };
  const found = await get("picture", { content: place.content ?? "", step, label: place.asked ?? "", ...filters });
  isLast = toOpen && found.content === page.content;
  if (found.content !== page.content) {
    newScreen();
    tellOfDraft();
    [field.value, editing] = JSON.parse(localStorage.getItem(draftKey(found.content))) ?? ["", null];
    $("photo").replaceChildren(...found.content ? [picture(found, "large"), element("figcaption", {}, found.image)] : []);
    $("sheet").scrollTop = 0;
    if (step) place.label = null;
  } else if (page.pending && !found.pending) {
    newScreen();
  } else {  // The model learns meanwhile, and the rows must not move under the hand.
    const before = (row) => (page.rows.findIndex((each) => each.label === row.label) + 1) || Infinity;
    found.rows?.sort((a, b) => a.group === "suggested" && b.group === "suggested" && before(a) - before(b) || 0);
  }
  page = { rows: [], ...found };
  showTyped();
  place.content = page.content;
  if (!current() && !page.pending) {
    const suggested = page.rows.filter((row) => row.group === "suggested");
    place.label = (page.rows.find((row) => !tagging && (row.value ?? row.group === "own")) ?? suggested.find((row) => row.value === null) ?? page.rows[0])?.label;
  }
  render();
  if (!tagging && (wasPending || earlier !== page.content)) showCurrent();
  preload(page.next ?? [], "large");
  clearTimeout(poll);
  if (page.pending) poll = setTimeout(() => enqueue(() => state.view === pictureView && load()), POLL_MILLISECONDS);
}

async function turn(step, options) {
  if (!place.tour) return load(step, options);
  const content = place.tour[place.tour.indexOf(place.content) + step];
  const label = place.from.cards.find((card) => card.content === content)?.label;
  if (content) return state.go({ ...place, content, label, asked: label });
  if (step > 0) return back();
}

// The pictures that need a caption are listed anew.
const back = () => place.from && state.go(tagging || place.from.view !== "asking" ? place.from : { ...place.from, cards: null });

async function answer(row, value, { moveOn = false } = {}) {
  if (!row) return;
  place.label = row.label;
  const following = page.rows[cursor() + 1];
  await record(told(row, value), [entry("answer", row, value)]);
  if (moveOn && following) place.label = following.label;
  await load();
}

// Text that stands in the field is what the user means to accept.
async function addTyped() {
  await add(field.value);
  resetField();
}

async function pick() {
  const row = current();
  if (field.value.trim()) await addTyped();
  else if (!row) return;
  else if (isUndecided(row)) await record(told(row, true), [entry("answer", row, true)]);
  await turn(1, { toOpen: $("show").value !== "answered" && !page.rows.some((each) => each.group === "own") });
}

async function complete() {
  if (!page.content) return;
  await addTyped();
  const value = !page.complete;
  await record(value ? "no other tags" : "may have other tags", [entry("complete", page, value)]);
  await (value ? turn(1) : load());
}

async function add(text) {
  const whole = spelling(text);
  const several = tagging && !knownLabels().includes(whole);
  const labels = (several ? whole.split(/[,;]/).map(spelling) : [whole]).filter(Boolean);
  if (!labels.length || !page.content) return;
  const entries = labels.map((label) => entry("answer", { ...page, label }, true, "typed"));
  const isOwn = editing?.group === "own";
  if ((isOwn || editing?.value) && editing.label !== whole) entries.unshift(entry("answer", editing, isOwn ? false : null));
  await record(`added “${labels.join(", ")}”`, entries);
  place.label = labels.at(-1);
  await load();
}

// The field is emptied at once, for the next tag. If the save fails, the text comes back.
function submit(text) {
  field.value = "";
  showTyped();
  enqueue(() => add(text).then(() => { editing = null; }, (error) => {
    field.value = text + field.value;
    showTyped();
    throw error;
  }));
}

function resetField() {
  field.value = "";
  editing = null;
  showTyped();
}

function edit(row) {
  if (tagging || !row) return null;
  editing = row;
  field.value = row.label;
  showTyped();
  field.focus();
  return field;
}

function showTyped() {
  keepDraft();
  if (!tagging) return renderPick();
  completions = field.value.trim() ? matching(knownLabels(), field.value).slice(0, COMPLETIONS) : [];
  chosen = -1;
  renderCompletions();
}

function renderCompletions() {
  field.ariaExpanded = completions.length > 0;
  field.setAttribute("aria-activedescendant", chosen < 0 ? "" : `completion-${chosen}`);
  $("completions").replaceChildren(...completions.map((label, index) => element("button", {
    type: "button", role: "option", id: `completion-${index}`, tabIndex: -1, ariaSelected: index === chosen, onclick: () => submit(label),
  }, label)));
  if (completions.length) $("completions").scrollIntoView({ block: "nearest" });
}

function rowElement(row) {
  const verdict = row.value === true ? "accept" : row.value === false ? "reject" : "";
  const select = () => enqueue(() => { place.label = row.label; render(); }, { onThisScreen: true });
  const [accept, reject] = verdicts(row, (value) => answer(row, value, { moveOn: !tagging && value === false }));
  const made = element("div", { className: `label ${verdict}`, ariaCurrent: row === current() ? "true" : null },
    element("span", { className: "text", onclick: select }, row.label),
    tagging && row.confidence != null && element("progress", { value: row.confidence, ariaHidden: true }),
    row.confidence != null && element("small", {}, percent(row.confidence)),
    !tagging && element("button", { className: "quiet", ariaLabel: `Edit ${row.label}`, onclick: () => edit(row) }, "Edit"),
    (row.group !== "own" || row.value) && accept, reject);
  made.dataset.label = row.label;
  return made;
}

function renderPick() {
  const typed = field.value.trim();
  $("pick").disabled = !typed && !current();
  $("pick").firstChild.textContent = typed ? "Add, next" : current() && !isUndecided(current()) ? "Next picture" : "Accept, next";
}

function render() {
  const { tour } = place;
  const before = tour ? tour.indexOf(page.content) : page.before;
  const after = tour ? tour.length - 1 - before : page.after;
  $("sheet").hidden = !page.content;
  $("no-match").hidden = Boolean(page.content);
  $("similar").hidden = !page.content;
  $("back").hidden = !place.from;
  $("position").textContent = page.content ? `${number(before + 1)} of ${number(before + 1 + after)}` : "";
  $("previous").disabled = !before;
  $("next").disabled = !after && !tour;
  if (tagging) {
    Object.assign($("complete"), { ariaPressed: Boolean(page.complete), disabled: !page.content });
  } else {
    renderPick();
  }

  const parts = Object.entries(TITLES).flatMap(([group, title]) => {
    const rows = page.rows.filter((row) => row.group === group);
    return rows.length ? [element("h3", {}, title), ...rows.map(rowElement)] : [];
  });
  const remark = page.pending ? `Writing ${noun}s…` : page.complete ? "You said that it has no other tags."
    : isLast ? `No later picture lacks a ${noun}.` : "";
  $("rows").replaceChildren(...parts, element("p", { className: "muted", id: "remark", hidden: !remark }, remark));
  if (page.content) quietly(showNeighbors());
}

async function showNeighbors() {
  const label = tagging && current()?.label || "";
  const asked = `${page.content} ${label}`;
  if (asked === neighborsOf) return;
  neighborsOf = asked;
  const found = await get("neighbors", { content: page.content, label });
  if (asked !== neighborsOf) return;
  const allHaveIt = label && found.every((card) => card.labels.includes(label));
  $("neighbors-title").textContent = !found.length ? "" : allHaveIt ? `Similar pictures with “${label}”` : `Similar pictures, and their ${noun}s`;
  $("neighbors").replaceChildren(...found.map((card) => {
    const text = tagging ? card.labels.join(", ") : card.labels[0];
    return element("figure", { title: `${card.image}: ${text}` }, picture(card, "small"), element("figcaption", {}, text));
  }));
}

const showCurrent = () => $("rows").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });

function move(step) {
  place.label = (page.rows[cursor() + step] ?? current())?.label;
  render();
  showCurrent();
}

async function block() {
  if (!tagging || current()?.group !== "suggested") return;
  await neverSuggest(place.label, true);
  await load();
}

export const pictureView = {
  section: $("picture-view"),
  place: () => place,
  refresh: () => load(),
  leave: tellOfDraft,
  catchUp: () => page.content && !page.pending ? null : load(),
  reload() {
    neighborsOf = "";
    return load();
  },
  field: (key) => key === "/" ? $("search") : key === "a" ? field : edit(current()),

  // With no picture named, it goes on from where the user was.
  async show(to) {
    const own = place.tour ? {} : { content: place.content };
    place = { ...to.content ? {} : own, ...to };
    await load().catch((error) => {
      if (error.status !== 404) throw error;
      place = { view: "picture" };
      return load();
    });
  },

  answering: {
    accept: () => answer(current(), true, { moveOn: tagging }),
    reject: () => answer(current(), false, { moveOn: true }),
    toggle: () => answer(current(), current()?.value === null ? false : null),
    proceed: () => tagging ? turn(1) : pick(),
    pick,
    complete,
    block,
  },
  moving: {
    up: () => move(-1),
    down: () => move(1),
    left: () => turn(-1),
    right: () => turn(1),
    previous: () => turn(-1),
    next: () => turn(1),
    skip: () => turn(1),
    similar: () => page.content && state.go({ view: "search", like: page.content, text: "" }),
    back,
  },
};

function searchAgain() {
  enqueue(() => {
    place = { view: "picture" };
    return state.view === pictureView && load();
  });
}

let typing;
$("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => { typing = null; searchAgain(); }, 200);
});
$("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  if (typing) searchAgain();
  clearTimeout(typing);
  typing = null;
  event.target.blur();
});
$("show").addEventListener("change", searchAgain);

$("add").addEventListener("submit", (event) => {
  event.preventDefault();
  if (field.value.trim()) submit(completions[chosen] ?? field.value);
  else field.focus();
});
field.addEventListener("input", () => {
  if (!field.value) editing = null;
  showTyped();
});
field.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, Tab: event.shiftKey ? -1 : 1 }[event.key];
  if (event.isComposing) return;
  if (step && completions.length) {
    chosen = (Math.max(chosen, step < 0 ? 0 : -1) + step + completions.length) % completions.length;
    renderCompletions();
  } else if (event.key === "Enter") {
    if (field.value.trim()) {
      $("add").requestSubmit();
    } else {
      field.blur();
      if (!tagging) enqueue(() => current() && !isUndecided(current()) && pick(), { onThisScreen: true });
    }
  } else {
    return;
  }
  event.preventDefault();
});
