// What every served page can call: `save` and `showSaving`. Both write to <output id="saving">.

// `state` is "busy", "saved", "failed", or "" for a plain remark.
function showSaving(state, text) {
  const sign = document.getElementById("saving");
  sign.dataset.state = state;
  sign.textContent = text;
}

// Posts a form's fields, or anything else as JSON. Gives the response once the server has
// confirmed it. Otherwise it shows why not, and gives null: the page must then keep the answers.
async function save(address, data) {
  const request = data instanceof FormData
    ? { body: new URLSearchParams(data) }
    : { body: JSON.stringify(data), headers: { "Content-Type": "application/json" } };
  showSaving("busy", "Saving…");
  const response = await fetch(address, { method: "POST", ...request }).catch(() => null);
  if (response?.ok) {
    showSaving("saved", "Saved");
    return response;
  }
  const why = response ? await response.text() : "The server does not answer. Try again when it is back.";
  showSaving("failed", `Not saved. ${why}`);
  return null;
}
