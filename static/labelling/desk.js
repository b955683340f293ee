// What one person has in front of them: the items in hand, and the recent ones that they can reopen.

export const RECENT = 10;

// Parsed on arrival, so that showing an item costs one DOM insertion.
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}

export class Desk {
  hand = [];
  recent = [];
  reopened = null;

  get current() {
    return this.reopened ?? this.hand[0];
  }

  // The recent item that Undo would reopen.
  get previous() {
    return this.recent[this.recent.indexOf(this.reopened) + 1];
  }

  decide(choice, note) {
    const task = Object.assign(this.current, { choice, note });
    if (!this.reopened) {
      this.hand.shift();
      this.recent = [task, ...this.recent.filter(({ id }) => id !== task.id)].slice(0, RECENT);
    }
    this.reopened = null;
    return task;
  }

  // The server's word on what this tab holds. It can't know of decisions made while its reply was on the way.
  take(served, unsent) {
    const known = new Map(this.hand.map((task) => [task.id, task]));
    this.hand = served
      .filter(({ id }) => !unsent.some(({ task }) => task === id))
      .map(({ id, title, html }) => known.get(id) ?? (html && { id, title, element: parse(html) }))
      .filter(Boolean);
  }
}
