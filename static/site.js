// The behaviours any page can ask for with an attribute: data-autosubmit, data-confirm and data-copy.
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-autosubmit]")) target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset?.copy) return;
  const source = document.getElementById(target.dataset.copy);
  // Browsers offer no clipboard over plain HTTP, so the text is also left selected.
  getSelection().selectAllChildren(source);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent);
  target.textContent = "Copied";
});

// In a short window the navigation scrolls, and the current page's link may lie below its end.
const side = document.querySelector(".side");
const here = side.querySelector("[aria-current]");
if (here?.getBoundingClientRect().bottom > side.clientHeight) side.scrollTop = side.scrollHeight;
