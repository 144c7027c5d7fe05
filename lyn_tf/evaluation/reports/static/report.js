// Searches and sorts the gallery. The page is whole without it.
const controls = document.getElementById("controls");
const { search, order, first, second, count } = controls.elements;
const cards = [...document.querySelectorAll("#cards article")].map((element) => ({
  element,
  entries: [...element.querySelectorAll(".entry")],
  texts: [...element.querySelectorAll(".text, .text > span, details p")]
    .flatMap((each) => [...each.childNodes])
    .filter((node) => node.nodeType === Node.TEXT_NODE),
}));

// Where a phrase stands in a card. It must lie within one caption, tag or name.
function places(card, phrase) {
  const pattern = new RegExp(phrase.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "giu");
  return card.texts.flatMap((node) =>
    [...node.data.matchAll(pattern)].map(({ index, 0: found }) =>
      new StaticRange({ startContainer: node, startOffset: index, endContainer: node, endOffset: index + found.length })));
}

function update() {
  const phrases = search.value.split(";").map((part) => part.trim().replace(/^["“](.*)["”]$/, "$1")).filter(Boolean);
  const marked = [];
  const paired = order.value !== "random";
  const pair = [first.selectedIndex, second.selectedIndex];
  const gap = (card) => {
    const [one, other] = pair.map((at) => Number(card.entries[at].dataset.score));
    return (order.value === "apart" ? Math.abs(one - other) : one - other) || 0;
  };
  first.hidden = second.hidden = !paired;
  for (const card of cards) {
    const found = phrases.map((phrase) => places(card, phrase));
    card.element.hidden = found.some((each) => !each.length);
    marked.push(...found.flat());
    for (const details of card.element.querySelectorAll("details")) {
      const holdsOne = found.flat().some((range) => details.querySelector("summary") !== range.startContainer.parentNode && details.contains(range.startContainer));
      if (holdsOne || details.isOpenedBySearch) details.isOpenedBySearch = details.open = holdsOne;
    }
    card.entries.forEach((e, at) => e.classList.toggle("chosen", paired && pair.includes(at)));
  }
  const sorted = paired ? [...cards].sort((a, b) => gap(b) - gap(a)) : cards;
  document.getElementById("cards").append(...sorted.map((card) => card.element));
  count.value = `${cards.filter((card) => !card.element.hidden).length} of ${cards.length}`;
  CSS.highlights?.set("found", new Highlight(...marked));
}

controls.addEventListener("input", () => {
  update();
  const gallery = document.getElementById("gallery");
  if (gallery.getBoundingClientRect().top < 0) gallery.scrollIntoView();
});
controls.addEventListener("submit", (event) => event.preventDefault());
controls.hidden = false;
update();
