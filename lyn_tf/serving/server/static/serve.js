// Uploads a picture to the chosen model, and lists what it says.

const part = (id) => document.getElementById(id);
let current = null; // the picture that is shown
let turn = 0; // an answer that a later request has overtaken is dropped

async function ask(file) {
  if (!file) return;
  const own = ++turn;
  current = file;
  part("answer").hidden = true;
  showSaving("busy", "Looking…");
  draw(file);
  const body = new FormData();
  body.append("image", file);
  const address = `/v1/models/${encodeURIComponent(part("model").value)}:predict`;
  const response = await fetch(address, { method: "POST", body }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (own !== turn) return;
  const row = answer?.predictions?.[0];
  if (!row) showSaving("failed", answer?.error ?? "There is no answer. The file may be too large, or the server may have stopped.");
  else if (row.problem) showSaving("failed", `${file.name}: ${row.problem}.`);
  else show(file.name, row);
}

// A format that the browser cannot draw, such as HEIC, still gets an answer.
async function draw(file) {
  const canvas = part("picture");
  const picture = await createImageBitmap(file, { resizeWidth: 1024, resizeQuality: "high" }).catch(() => null);
  if (file !== current) return;
  canvas.hidden = !picture;
  if (!picture) return;
  [canvas.width, canvas.height] = [picture.width, picture.height];
  canvas.getContext("2d").drawImage(picture, 0, 0);
}

function show(name, row) {
  part("name").textContent = name;
  part("kind").textContent = row.tags ? "Tag" : "Caption";
  part("measure").textContent = row.confidences ? "Confidence" : "Score";
  part("labels").replaceChildren();
  (row.tags ?? row.captions).forEach((label, place) => {
    if (!label) return;
    const line = part("labels").insertRow();
    line.insertCell().textContent = label;
    line.insertCell().textContent = (row.confidences ?? row.scores)[place].toFixed(2);
  });
  part("answer").hidden = false;
  showSaving("", "");
}

part("file").addEventListener("change", (event) => ask(event.target.files[0]));
part("model").addEventListener("change", () => ask(current));
document.addEventListener("paste", (event) => ask(event.clipboardData.files[0]));
document.addEventListener("dragleave", () => part("drop").classList.remove("over"));
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  part("drop").classList.add("over");
});
document.addEventListener("drop", (event) => {
  event.preventDefault();
  part("drop").classList.remove("over");
  ask(event.dataTransfer.files[0]);
});
