// What a grid says: above its pictures, and in their place if it has none.

import { byTouch, noun, tagging } from "./state.js";

const MARK = byTouch ? "Tap ✕ on the wrong ones" : "Mark the wrong ones";

// Whether few of a tag's pictures can be right. A common tag's name alone never reaches 50%.
export function areUnlikely({ cards, standing }) {
  const least = standing?.settled || standing?.having ? 0.5 : 0.25;
  return !cards.some((card) => card.confidence >= least);
}

export function hint(place, isTaken) {
  const { view, which, cards, standing } = place;
  if (view === "tag" && which === "having") return cards.length ? `These have the tag. ${MARK}.` : "";
  if (view === "tag" && isTaken) return "The rest is taken, and gets this tag when you write back.";
  if (view === "tag" && standing?.settled) return "This tag needs no more answers.";
  if (!cards.length) return "";
  if (view === "tag" && areUnlikely(place)) return "These are less likely. Tick the right ones, and reject the rest.";
  if (view === "tag") return `${standing?.doubtful && !byTouch ? "It learns most from these. " : ""}${MARK}, then accept the rest.`;
  if (view === "search") return tagging ? "For a tag, cross out the wrong ones or tick the right ones, and name it." : "";
  if (view === "findings") return cards.some((card) => card.label) ? `Is the ${noun} true of the picture?` : "Mend these in your own files.";
  return tagging ? "Is the tag true of the picture? These answers teach the model most."
    : cards.some((card) => card.reason) ? `The most doubtful ${noun}s come first.`
    : `These differ most from each other, and from any picture that has a ${noun}.`;
}

export function emptyText({ view, which, label, text, like, standing, problem }) {
  if (problem) return problem;
  if (view === "search" && !(text || like)) return "Say what you are looking for, such as “a red car”.";
  if (!standing) return { search: "Searching…", findings: "Looking for mistakes in your labels…" }[view] ?? "";
  if (view === "search") return "No more pictures.";
  if (view === "findings") return "No possible mistake is left to look at.";
  if (view === "asking") return tagging ? "No question is left." : `No picture without a ${noun} is left.`;
  if (which === "having") return `No ${standing.having ? "other " : ""}picture has “${label}”.`;
  return `No ${which === "unlikely" ? "" : "likely "}picture is left for this tag${standing.early ? " so far. More come as they are seen" : ""}.`;
}
