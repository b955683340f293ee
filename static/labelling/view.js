// Draws the desk. All wording comes from the page or the server, so all of it is translated there.

export const part = (name) => document.getElementById(name);

const choices = [...document.querySelectorAll("[data-choice]")];

export function showItem(desk, note) {
  const task = desk.current;
  part("item").replaceChildren(...(task ? [task.element] : []));
  part("item").dataset.task = task?.id ?? "";
  for (const element of document.querySelectorAll("[data-with-item]")) element.hidden = !task;
  part("reopened").hidden = !desk.reopened;
  part("note").value = note;
  for (const button of choices) button.ariaPressed = String(button.dataset.choice === desk.reopened?.choice);
  if (task) part("item").focus({ preventScroll: true });
  scrollTo(0, 0);
}

export function showRecent(desk, unsent) {
  const rows = desk.recent.map((task) => {
    const row = part("recent-row").content.firstElementChild.cloneNode(true);
    const button = row.querySelector("button");
    button.dataset.reopen = task.id;
    button.ariaCurrent = String(task === desk.reopened);
    row.querySelector(".recent-choice").textContent = choices.find(({ dataset }) => dataset.choice === task.choice)?.dataset.name;
    row.querySelector(".recent-title").textContent = task.title;
    row.querySelector(".recent-unsaved").hidden = !unsent.some((decision) => decision.task === task.id);
    return row;
  });
  const focused = document.activeElement.dataset.reopen;
  part("recent").replaceChildren(...rows);
  if (focused) part("recent").querySelector(`[data-reopen="${focused}"]`)?.focus();
  part("undo").disabled = !desk.previous;
}

// "Saved" shows only once the server has confirmed every decision.
export function showSaving(unsent, trouble) {
  const state = trouble ?? (unsent.length ? "saving" : "saved");
  for (const message of document.querySelectorAll("[data-saving]")) message.hidden = message.dataset.saving !== state;
  for (const count of document.querySelectorAll("[data-unsaved]")) count.textContent = unsent.length;
}

export function showProgress(progress) {
  for (const figure of document.querySelectorAll("[data-progress]")) figure.textContent = progress[figure.dataset.progress];
  Object.assign(part("progress"), { max: progress.total, value: progress.done });
}

let shownStatus;

export function showStatus(html) {
  if (html !== shownStatus) part("status").innerHTML = shownStatus = html;
}

export function showRefusal(reason) {
  part("refusal").textContent = reason;
  part("refusal").hidden = !reason;
}
