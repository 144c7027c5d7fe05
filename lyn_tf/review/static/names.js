// The view in which tags are added by name: those that are proposed, and the user's own.

import { $, counted, element, enqueue, entry, get, picture, quietly, record, spelling, state } from "./state.js";

let proposed = null;
let seen = 0;  // the pictures that they were proposed for

const cleaned = (text) => spelling(text.replace(/^\s*([-*•]|\d+[.)])\s+/, "").replace(/^\s*["“']|["”']\s*$/g, ""));
const ticked = () => [...$("proposed").querySelectorAll(":checked")].map((box) => box.value);

// With none ticked and none typed, all that are proposed.
function chosen() {
  const labels = [...$("own-names").value.split(/[\n\t,;，、]/).map(cleaned).filter(Boolean), ...ticked()];
  const distinct = new Map(labels.toReversed().map((label) => [label.toLowerCase(), label]));
  return labels.length ? [...distinct.values()].reverse() : (proposed ?? []).map((card) => card.label);
}

function renderButton() {
  const count = chosen().length;
  const takesAll = count && !ticked().length && !$("own-names").value.trim();
  Object.assign($("add-names"), { disabled: !count, textContent: takesAll ? `Add all ${count}` : count ? `Add ${counted(count, "tag")}` : "Add" });
}

async function propose() {
  seen = state.summary.pictures;
  const found = await get("proposals").catch((error) => { seen = 0; throw error; });
  if (ticked().length) return;
  proposed = found;
  $("proposed-title").textContent = proposed.length ? "Or tick some of these, which fit your pictures" : "";
  $("proposed").replaceChildren(...proposed.map((card) => element("label", { className: "tile" },
    element("div", { className: "photo" }, picture(card, "small")),
    element("footer", {}, element("input", { type: "checkbox", value: card.label }), card.label))));
  renderButton();
}

async function add() {
  const labels = chosen();
  if (!labels.length || state.view !== namesView) return;
  await record(`added ${counted(labels.length, "tag")}`, labels.map((label) => entry("never", { label }, false)));
  $("own-names").value = "";
  await state.go({ view: "tag", label: labels[0] });
}

const nothing = () => {};
export const namesView = {
  section: $("names-view"),
  place: () => ({ view: "names" }),
  show() {
    proposed = null;
    $("proposed").replaceChildren();
    $("proposed-title").textContent = "Looking at what your pictures show…";
    renderButton();
    quietly(propose());
  },
  refresh: nothing,
  reload: nothing,
  catchUp: () => state.summary.pictures >= 2 * seen && void quietly(propose()),
  field: () => $("own-names"),
  answering: { proceed: add },
  moving: {},
};

$("names")?.addEventListener("input", renderButton);
$("names")?.addEventListener("submit", (event) => {
  event.preventDefault();
  document.activeElement.blur();
  enqueue(add);
});
