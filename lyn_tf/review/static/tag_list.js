// The list of tags beside a tag's grid.

import { $, element, enqueue, matching, number, state, update } from "./state.js";

const LISTED_TAGS = 300;
let order = [];

const counts = () => new Map(state.summary.counts);
const listed = () => matching(order, $("tag-search").value);
const choose = (label) => enqueue(() => state.go({ view: "tag", label }));

export const isListed = (label) => order.includes(label);
export const firstTag = () => order[0];
export const tagBeside = (label, step) => listed()[listed().indexOf(label) + step];

// The order holds still although the counts change, and new tags come last.
export function orderTags() {
  const left = counts();
  const known = new Set(order);
  const added = [...left.keys()].filter((label) => !known.has(label)).sort((a, b) => left.get(b) - left.get(a));
  order = [...order.filter((label) => left.has(label)), ...added];
}

// The next one that has likely pictures, and whose rest is not taken.
export function nextTag(label) {
  const left = counts();
  const at = order.indexOf(label);
  return [...order.slice(at + 1), ...order.slice(0, Math.max(at, 0))].find((each) => left.get(each) && !state.summary.taken.includes(each));
}

export function renderTags() {
  const current = state.view.place().label;
  const left = counts();
  const taken = new Set(state.summary.taken);
  const all = listed();
  const first = Math.max(0, all.indexOf(current) - LISTED_TAGS + 10);
  const shown = all.slice(first, first + LISTED_TAGS);
  const more = all.length - shown.length;
  const remark = !all.length ? "No tag matches." : more ? `Search to find ${number(more)} more.` : "";
  const sign = (label) => taken.has(label) ? "✓" : left.get(label) ? number(left.get(label)) : "";
  const button = (label) => element("button", { tabIndex: -1, title: label, onclick: () => choose(label) },
    element("span", {}, label), element("small", {}, sign(label)));
  update($("tag-list"), shown.indexOf(current), [
    ...shown.map((label) => [`${sign(label)} ${label}`, () => button(label)]),
    [remark, () => element("small", {}, remark)],
  ]);
}

$("tag-search").addEventListener("input", renderTags);
$("tag-search").addEventListener("keydown", (event) => {
  const [label] = listed();
  if (event.key !== "Enter" || label === undefined) return;
  event.target.value = "";
  event.target.blur();
  choose(label);
});
