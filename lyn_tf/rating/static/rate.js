// The keys, and saving that keeps the answers on the page if the server is away.
const form = document.querySelector("form");
const questions = [...document.querySelectorAll("fieldset")];

function moveTo(at, options) {
  const question = questions[Math.max(at, 0)];
  const input = question?.querySelector(":checked") ?? question?.querySelector("input");
  (input ?? form?.querySelector("button"))?.focus(options);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const within = questions.findIndex((question) => question.contains(document.activeElement));
  const open = questions.findIndex((question) => !question.querySelector(":checked"));
  const at = [within, open, questions.length].find((place) => place >= 0);
  const option = questions[at]?.querySelectorAll("input")[event.key - 1];
  if (option) {
    option.checked = true;
    moveTo(at + 1);
  } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    moveTo(at + (event.key === "ArrowUp" ? -1 : 1));
  } else if (event.key === "Backspace") {
    document.getElementById("previous")?.click();
  } else if (event.key === "Enter" && !event.target.closest("a")) {
    form?.requestSubmit();
  } else {
    return;
  }
  event.preventDefault();
});

form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form));
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  if (response?.ok) return location.replace(response.url);
  const why = response ? await response.text() : "The server does not answer. Save again when it is back.";
  document.getElementById("trouble").textContent = `Not saved. ${why}`;
});

moveTo(0, { preventScroll: true });
