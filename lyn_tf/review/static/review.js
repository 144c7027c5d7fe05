// Joins the views: where the user is, the keys, the top of the page, and the dialogs.

import { gridView, orderTags } from "./grid.js";
import { pictureView } from "./picture.js";
import {
  $, counted, element, enqueue, entry, get, neverSuggest, newScreen, noun, number, quietly, record, showSummary, spelling, state, tagging, undoLast,
} from "./state.js";

const VIEWS = { tag: tagging ? gridView : null, picture: pictureView, asking: gridView, findings: gridView };
const KEYS = {
  arrowleft: "left", arrowright: "right", arrowup: "up", arrowdown: "down", escape: "back",
  y: "accept", n: "reject", " ": "toggle", enter: "proceed", s: "skip", o: "open", j: "nextTag", k: "previousTag",
  e: "edit", c: "complete", x: "block", z: "undo", r: "retrain", l: "never", "?": "help",
};
let lastTag;
let inputs = 0;
for (const type of ["keydown", "pointerdown"]) addEventListener(type, () => inputs++, { capture: true });

state.go = async (to) => {
  if (!VIEWS[to.view]) to = { view: tagging ? "tag" : "picture" };
  state.view = VIEWS[to.view];
  for (const view of [gridView, pictureView]) view.section.hidden = view !== state.view;
  for (const button of document.querySelectorAll("[data-view]")) {
    const shown = button.closest(".tabs") && to.view === "findings" ? "asking" : to.view;
    button.ariaCurrent = button.dataset.view === shown ? "page" : null;
  }
  newScreen();
  await state.view.show(to.view === "tag" ? { label: lastTag, ...to } : to);
  if (to.view === "tag") lastTag = state.view.place().label;
};

// The address names the place, so that a reload or a second tab starts there.
function remember() {
  const { view, label, content } = state.view.place();
  const named = view === "tag" && label ? { label } : view === "picture" && content ? { content } : {};
  const hash = `#${new URLSearchParams({ view, ...named })}`;
  if (hash !== location.hash) history.replaceState(null, "", hash);
}

// It runs outside the queue, so the user can go on. If they do, the screen stays as it is.
async function retrain() {
  const before = inputs;
  $("retrain").disabled = true;
  showSaving("busy", "Retraining…");
  await get("retrain", {}, {}).finally(() => enqueue(() => { $("retrain").disabled = false; }));
  enqueue(async () => {
    showSummary(await get("summary"));
    orderTags({ anew: true });
    if (inputs === before) await state.view.reload();
    if ($("saving").dataset.state !== "failed") showSaving("saved", "Retrained");
  });
}

const everywhere = {
  async undo() {
    const place = await undoLast();
    if (place) await state.go(place);
  },
  retrain() {
    if (tagging && !$("retrain").disabled) quietly(retrain());
  },
  never() {
    $("help").close();
    $("never").showModal();
  },
  same() {
    $("help").close();
    $("same").showModal();
  },
  help: () => $("help").showModal(),
};

function run(name) {
  const answers = Object.values(VIEWS).some((view) => view && name in view.answering);
  enqueue(() => (everywhere[name] ?? state.view?.answering[name] ?? state.view?.moving[name])?.(), { onThisScreen: answers });
}

document.addEventListener("summary", () => {
  const { answers, done, left, never, scale, unlearned, aside = [], same } = state.summary;
  const reasons = new Map(aside);
  document.querySelector("header progress").value = done / (done + left || 1);
  $("progress").textContent = tagging
    ? `${counted(answers, "answer")} · ${number(left)} likely left`
    : `${number(done)} of ${number(done + left)} have a ${noun}`;
  $("never-list").replaceChildren(...never.map((label) => element("li", {}, element("span", {}, label,
    reasons.has(label) && element("span", { className: "muted" }, ` is set aside, ${reasons.get(label)}`)),
    element("button", { ariaLabel: `Suggest ${label} again`, onclick: () => changeNever(label, false) }, "Suggest again"))));
  if (!tagging) return;
  orderTags();
  showSameTags(same);
  $("scale").textContent = scale;
  Object.assign($("unlearned"), { hidden: !unlearned, textContent: number(unlearned) });
});

function showSameTags(pairs) {
  const undecided = pairs.filter(([, , value]) => value === null).length;
  $("same-button").hidden = !pairs.length;
  Object.assign($("same-count"), { hidden: !undecided, textContent: number(undecided) });
  $("same-list").replaceChildren(...pairs.map(([label, image, value]) => {
    const choice = (text, disabled, ...entries) => element("button", {
      ariaLabel: `${text}: ${label} and ${image}`,
      disabled,
      onclick: () => enqueue(async () => {
        await record(`decided on “${label}” and “${image}”`, entries).catch((error) => { $("same").close(); throw error; });
        await state.view.reload();
      }),
    }, text);
    const same = (merges) => entry("same", { image, label }, merges);
    return element("li", {}, element("span", {}, `${label} → ${image}`),
      choice(value ? "Merged" : "Merge", value === true, same(true)),
      choice("Other way", false, same(null), entry("same", { image: label, label: image }, true)),
      choice(value === false ? "Kept apart" : "Keep apart", value === false, same(false)));
  }));
}

function changeNever(label, value) {
  enqueue(async () => {
    await neverSuggest(label, value).catch((error) => { $("never").close(); throw error; });
    await state.view.reload();
  });
}

$("never-add").addEventListener("submit", (event) => {
  event.preventDefault();
  const label = spelling(event.target.elements[0].value);
  event.target.reset();
  if (label) changeNever(label, true);
});

document.addEventListener("click", (event) => {
  const { command, view } = event.target.closest("button")?.dataset ?? {};
  if (command) run(command);
  if (view) enqueue(() => state.go({ view }));
});

// A click leaves the focus off buttons, so that Enter and Space go on meaning what the page says.
document.addEventListener("mousedown", (event) => {
  if (event.target.closest("button") && !event.target.closest("form, dialog")) {
    event.preventDefault();
    document.activeElement.blur();
  }
});
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => document.querySelector("dialog[open]") || document.activeElement.blur());
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const target = event.target.closest("dialog:not([open])") ? document.body : event.target;
  if (document.querySelector("dialog[open]") || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  if (target.matches("input, textarea") || (target.matches("select") && (key.length > 1 || key === " "))) {
    if (key === "escape") target.blur();
    return;
  }
  if (target.matches("button") && (key === "enter" || key === " ")) return;
  const view = Object.keys(VIEWS)[Number(key) - 1];
  // A field takes the focus at once, or the letters that follow would be taken for commands.
  const field = key === "/" ? state.view?.search() : key === "a" && state.view === pictureView ? $("new-label") : null;
  if (!(view || field || key in KEYS)) return;
  event.preventDefault();
  if (field) field.focus();
  else if (view) enqueue(() => state.go({ view }));
  else if (!event.repeat || key.startsWith("arrow")) run(key === "enter" && event.shiftKey ? "rejectRest" : KEYS[key]);
});

// Another tab may have answered while this one was in the background.
addEventListener("focus", () => enqueue(async () => {
  if (!state.view) return;
  showSummary(await get("summary"));
  await state.view.refresh();
}));
document.addEventListener("settled", () => state.view && remember());

enqueue(async () => {
  showSummary(await get("summary"));
  await state.go(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
});
