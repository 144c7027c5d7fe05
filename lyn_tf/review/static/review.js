// Joins the views: where the user is, the keys, the top of the page, and the dialogs.

import { gridView } from "./grid.js";
import { namesView } from "./names.js";
import { pictureView } from "./picture.js";
import {
  $, ask, counted, element, enqueue, entry, get, neverSuggest, newScreen, noun, number, record, showSummary, spelling, state, tagging, undoLast,
} from "./state.js";
import { orderTags } from "./tag_list.js";
import { openWriting } from "./writing.js";

const VIEWS = { tag: tagging && gridView, picture: pictureView, asking: gridView, findings: gridView, search: gridView, names: tagging && namesView };
const TABS = { findings: "asking", names: "tag" };
const KEYS = {
  arrowleft: "left", arrowright: "right", arrowup: "up", arrowdown: "down", escape: "back",
  y: "accept", n: "reject", " ": "toggle", enter: "proceed", s: "skip", o: "open", j: "nextTag", k: "previousTag",
  c: "complete", x: "block", t: "takeRest", h: "having", m: "similar", z: "undo", l: "never", w: "write", "?": "help",
};
const TO_A_FIELD = ["/", "a", "e"];
const POLL_MILLISECONDS = 1000;
let lastTag;
let work = {};

state.go = async (to) => {
  if (!VIEWS[to.view]) to = { view: tagging ? "tag" : "picture" };
  if (to.view === "tag" && !state.summary.counts.length) to = { view: "names" };
  if (state.view !== VIEWS[to.view]) state.view?.leave?.();
  state.view = VIEWS[to.view];
  for (const section of document.querySelectorAll("main > section")) section.hidden = section !== state.view.section;
  for (const button of document.querySelectorAll("[data-view]")) {
    const shown = button.closest(".tabs") && TABS[to.view] || to.view;
    button.ariaCurrent = button.dataset.view === shown ? "page" : null;
  }
  newScreen();
  await state.view.show(to.view === "tag" ? { label: lastTag, ...to } : to);
  if (to.view === "tag") lastTag = state.view.place().label;
};

const placeInAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// The address names the place, so that Back, a reload or a second tab goes there.
function remember() {
  const { view, label, which, content, text, like } = state.view.place();
  const named = { tag: { label, which: which === "having" && which }, picture: { content }, search: { text, like } }[view] ?? {};
  const hash = `#${new URLSearchParams([["view", view], ...Object.entries(named).filter(([, value]) => value)])}`;
  const replaces = !location.hash || (view === "picture" && placeInAddress().view === view) || isReturning;
  if (hash !== location.hash) history[replaces ? "replaceState" : "pushState"](null, "", hash);
  isReturning = false;
}

let isReturning = true;
addEventListener("popstate", () => {
  const to = placeInAddress();
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  enqueue(() => {
    const from = state.view?.place().from;
    isReturning = true;
    return state.view && (from?.view === to.view ? state.view.moving.back() : state.go(to));
  });
});

function timeLeft(seconds) {
  const minutes = Math.ceil(seconds / 60);
  return minutes < 60 ? `${minutes} min left` : `${Math.floor(minutes / 60)} h ${minutes % 60} min left`;
}

function showProgress() {
  const { answers, done = 0, left = 0 } = state.summary ?? {};
  const ofPictures = work.total && [`${number(work.done)} of ${number(work.total)} seen`, work.seconds && timeLeft(work.seconds)].filter(Boolean).join(" · ");
  const ofAnswers = state.summary && (tagging
    ? `${counted(answers, "answer")} · ${number(left)} likely left`
    : `${number(done)} of ${number(done + left)} have a ${noun}`);
  document.querySelector("header progress").value = work.total ? work.done / work.total : done / (done + left || 1);
  $("progress").textContent = ofPictures || ofAnswers || "";
  $("waiting").textContent = work.text ? `${work.text}…` : "Getting ready…";
}

// The server learns, and reads pictures, on its own. It may also go away, and come back.
async function follow(version = null, wasAway = false) {
  const status = await ask("status").catch(() => null);
  if (status) {
    work = status.work;
    showProgress();
    Object.assign($("remark-of-all"), { hidden: !status.remark, textContent: status.remark });
  } else if (!state.view) {
    $("waiting").textContent = "The server does not answer. See the terminal of lyn review.";
  }
  const isBack = wasAway || $("saving").textContent.startsWith("The server does not");
  if (status?.ready && (isBack || status.version !== version || !state.view)) {
    const isUnsaved = $("saving").textContent.startsWith("Not saved");
    if (isBack && $("saving").dataset.state === "failed") showSaving("warned", `The server is back.${isUnsaved ? " Give your last answer again." : ""}`);
    enqueue(async () => {
      showSummary(await get("summary"));
      await (state.view ? state.view.catchUp() : state.go(placeInAddress()));
    });
  }
  setTimeout(follow, state.view ? POLL_MILLISECONDS : POLL_MILLISECONDS / 4, status?.version, !status || (wasAway && !status.ready));
}

// A remark goes away by itself.
let fading;
new MutationObserver(() => {
  clearTimeout(fading);
  if ($("saving").dataset.state === "warned") fading = setTimeout(showSaving, 5000, "", "");
}).observe($("saving"), { childList: true });

const everywhere = {
  async undo() {
    const place = await undoLast();
    if (place) await state.go(place);
  },
  write: () => document.querySelector("[data-command=write]") && openWriting(),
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
  enqueue(() => state.view && (everywhere[name] ?? state.view.answering[name] ?? state.view.moving[name])?.(), { onThisScreen: answers });
}

document.addEventListener("summary", () => {
  const { never, scale, aside = [], same } = state.summary;
  const reasons = new Map(aside);
  showProgress();
  $("never-list").replaceChildren(...never.map((label) => element("li", {}, element("span", {}, label,
    reasons.has(label) && element("span", { className: "muted" }, ` is set aside, ${reasons.get(label)}`)),
    element("button", { ariaLabel: `Suggest ${label} again`, onclick: () => changeNever(label, false) }, "Suggest again"))));
  if (!tagging) return;
  orderTags();
  showSameTags(same);
  $("scale").textContent = scale;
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
  if (view) enqueue(() => state.view && state.go({ view }));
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

// The keys that follow one that goes to a field are text, also if a slow save keeps the field waiting.
let typedAhead = null;

function goToField(key) {
  typedAhead = [];
  enqueue(() => {
    const [keys, field] = [typedAhead, state.view?.field(key)];
    typedAhead = null;
    if (!field) return;
    field.focus();
    for (const each of keys) {
      if (!field.dispatchEvent(new KeyboardEvent("keydown", { key: each, cancelable: true }))) continue;
      if (each === "Backspace") field.value = field.value.slice(0, -1);
      else if ([...each].length === 1) field.value += each;
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }
  });
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const target = event.target.closest("dialog:not([open])") ? document.body : event.target;
  if (document.querySelector("dialog[open]") || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  if (typedAhead) {
    event.preventDefault();
    return typedAhead.push(event.key);
  }
  if (target.matches("input, textarea") || (target.matches("select") && (key.length > 1 || key === " "))) {
    if (key === "escape") target.blur();
    return;
  }
  if (target.matches("button, a") && (key === "enter" || key === " ")) return;
  const view = key === "+" ? tagging && "names" : Object.keys(VIEWS).slice(0, 5)[Number(key) - 1];
  if (!(view || TO_A_FIELD.includes(key) || key in KEYS)) return;
  event.preventDefault();
  if (view) enqueue(() => state.view && state.go({ view }));
  if (TO_A_FIELD.includes(key) || view === "search") goToField(view ? "/" : key);
  else if (!view && (!event.repeat || key.startsWith("arrow"))) run(key === "enter" && event.shiftKey ? "rejectRest" : KEYS[key]);
}, { capture: true });

// Another tab may have answered while this one was in the background.
addEventListener("focus", () => enqueue(async () => {
  if (!state.view) return;
  showSummary(await get("summary"));
  await state.view.refresh();
}));
document.addEventListener("settled", () => state.view && remember());

follow();
