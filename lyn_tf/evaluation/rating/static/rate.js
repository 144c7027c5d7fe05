// The keys, and saving. Answers that the server does not have yet are kept in the browser.
const form = document.querySelector("form");
const questions = [...document.querySelectorAll("fieldset")];
const previous = document.getElementById("previous");
const isChanged = () => [...document.querySelectorAll("input")].some((input) => input.checked !== input.defaultChecked);

const answers = () => String(new URLSearchParams(new FormData(form)));

function moveTo(at, options) {
  const question = questions[Math.max(at, 0)];
  const input = question?.querySelector(":checked") ?? question?.querySelector("input");
  (input ?? document.getElementById("next"))?.focus(options);
}

function keepDraft() {
  localStorage.setItem(form.action, answers());
  showSaving("", "Not saved yet");
}

function restoreDraft() {
  for (const [name, value] of new URLSearchParams(localStorage.getItem(form.action) ?? "")) {
    form.elements[name].value = value;
  }
  if (isChanged()) showSaving("", "Not saved yet");
}

// Goes to `address`, or else where the server says, but only once the answers are on its disk.
// An answer that is changed meanwhile is saved too.
async function saveAndGo(address) {
  const sent = answers();
  const response = await save(form.action, new FormData(form));
  if (!response) return;
  if (answers() !== sent) return saveAndGo(address);
  localStorage.removeItem(form.action);
  location.replace(address ?? response.url);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const within = questions.findIndex((question) => question.contains(document.activeElement));
  const open = questions.findIndex((question) => !question.querySelector(":checked"));
  const at = [within, open, questions.length].find((place) => place >= 0);
  const option = questions[at]?.querySelectorAll("input")[event.key - 1];
  if (option) {
    option.click();
    moveTo(at + 1);
  } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    moveTo(at + (event.key === "ArrowUp" ? -1 : 1));
  } else if (event.key === "Backspace") {
    previous?.click();
  } else if (event.key === "Enter" && !event.target.closest("a")) {
    form?.requestSubmit();
  } else {
    return;
  }
  event.preventDefault();
});

if (form) {
  form.addEventListener("change", keepDraft);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    saveAndGo();
  });
  // A half-answered page stays a draft. A whole one is saved, since the rater may never return.
  previous?.addEventListener("click", (event) => {
    if (!isChanged() || !form.checkValidity()) return;
    event.preventDefault();
    saveAndGo(previous.href);
  });
  restoreDraft();
  moveTo(Math.max(questions.findIndex((question) => !question.querySelector(":checked")), 0), { preventScroll: true });
}
