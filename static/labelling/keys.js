// A key presses the control that names it in `data-keys`, so the page alone decides what the keys do.

function nameOf(event) {
  // Some layouts, such as French, put the digits behind Shift.
  return /^Digit\d$/.test(event.code) ? event.code.at(-1) : event.key.toLowerCase();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target.matches("textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  // Enter, held on a focused button, would press it again and again.
  if (event.repeat && event.key === "Enter") event.preventDefault();
  const name = nameOf(event);
  const button = [...document.querySelectorAll("[data-keys]")].find(
    (candidate) => candidate.dataset.keys.split(" ").includes(name) && !candidate.closest("[hidden]"),
  );
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});
