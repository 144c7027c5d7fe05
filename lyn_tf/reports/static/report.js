// Searches and sorts the gallery. The page is whole without it.
const controls = document.getElementById("controls");
const { search, order, first, second, count } = controls.elements;
const cards = [...document.querySelectorAll("#cards article")].map((element) => ({
  element,
  entries: [...element.querySelectorAll(".entry")],
  text: [...element.querySelectorAll(".text")].map((e) => e.textContent).join(" ").toLowerCase(),
}));

function update() {
  const words = search.value.toLowerCase().split(/\s+/);
  const paired = order.value !== "random";
  const pair = [first.selectedIndex, second.selectedIndex];
  const gap = (card) => {
    const [one, other] = pair.map((at) => Number(card.entries[at].dataset.score));
    return (order.value === "apart" ? Math.abs(one - other) : one - other) || 0;
  };
  first.hidden = second.hidden = !paired;
  for (const card of cards) {
    card.element.hidden = !words.every((word) => card.text.includes(word));
    card.entries.forEach((e, at) => e.classList.toggle("chosen", paired && pair.includes(at)));
  }
  const sorted = paired ? [...cards].sort((a, b) => gap(b) - gap(a)) : cards;
  document.getElementById("cards").append(...sorted.map((card) => card.element));
  count.value = `${cards.filter((card) => !card.element.hidden).length} of ${cards.length}`;
}

controls.addEventListener("input", () => {
  update();
  const gallery = document.getElementById("gallery");
  if (gallery.getBoundingClientRect().top < 0) gallery.scrollIntoView();
});
controls.addEventListener("submit", (event) => event.preventDefault());
controls.hidden = false;
update();
