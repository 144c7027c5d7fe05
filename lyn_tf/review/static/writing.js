// The dialog that shows what would be written to the files, writes it, and undoes that.

import { $, GLANCE_MILLISECONDS, ask, counted, element, newKey, number } from "./state.js";

const FORMATS = { xmp: "XMP sidecars", embedded: "The pictures themselves", txt: "Text files", csv: "A table" };
let formats = {};
let key;

// Each step replaces all that the dialog says. A double click must not press what comes next.
async function step(waiting, path, summary) {
  for (const control of $("writing").querySelectorAll("#write, #unwrite, select")) control.disabled = true;
  $("writing-summary").textContent = waiting;
  $("writing-details").replaceChildren();
  const own = key;
  const found = await ask(`writing/${path}`, {}, { key, ...formats }).catch((error) => ({ problem: error.message }));
  if (own !== key) return;
  const { count, files = [], skipped = [], notes = [], problem, undoable } = found;
  if (path === "undo" && !problem && !skipped.length) return preview(formats, `${summary(found)} `);
  formats = found.formats ?? formats;
  const part = (text) => element("span", { className: `chip ${{ "+": "accept", "-": "reject" }[text[0]] ?? ""}` }, text);
  const line = ([path, text]) => element("p", {}, element("b", {}, `${path} `), ...text.split("  ").map(part));
  $("writing-summary").textContent = problem ?? summary(found);
  $("writing-details").replaceChildren(
    ...notes.map((note) => element("p", { className: "notice" }, note)),
    ...skipped.map(([path, reason]) => element("p", {}, element("b", {}, path), `: ${reason}.`)),
    ...files.map(line),
    ...count > files.length ? [element("p", {}, `… and ${number(count - files.length)} more.`)] : []);
  $("formats").replaceChildren(...Object.entries(formats).map(formatElement));
  await new Promise((resolve) => setTimeout(resolve, GLANCE_MILLISECONDS));
  if (own !== key) return;
  $("unwrite").disabled = !undoable;
  $("write").disabled = path !== "preview" || !count;
  if (!$("write").disabled && !document.activeElement.matches("select")) $("write").focus();
}

function formatElement([kind, chosen]) {
  const options = Object.entries(FORMATS).map(([value, text]) => element("option", { value, selected: value === chosen }, text));
  const onchange = (event) => preview({ ...formats, [kind]: event.target.value });
  return element("label", {}, element("span", {}, `${kind[0].toUpperCase()}${kind.slice(1)} to`), element("select", { onchange }, ...options));
}

function preview(chosen, opening = "") {
  [formats, key] = [chosen, newKey()];
  return step("Comparing your answers with the files…", "preview",
    ({ count, counts }) => opening + (count ? `Files to write: ${counts}.` : "There is nothing new to write."));
}

export function openWriting() {
  $("formats").replaceChildren();
  $("writing").showModal();
  preview({});
}

$("write").addEventListener("click", () => step("Writing…", "write", ({ counts }) => `Files written: ${counts}.`));
$("unwrite").addEventListener("click", () => step("Restoring the files…", "undo",
  ({ restored, removed }) => `Undone: ${counted(restored, "file")} restored, and ${counted(removed, "new file")} removed. Your answers are kept.`));
