// What the browser keeps through a reload: decisions that the server has not confirmed, and half-typed notes.

export function randomKey() {
  // crypto.randomUUID is missing on plain HTTP away from localhost.
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Tells this tab's leases from those of the same person's other tabs.
export function tabKey() {
  return (sessionStorage["evalhub:tab"] ??= randomKey());
}

// Each decision has an entry of its own, so two tabs never overwrite each other's.
export class Outbox {
  #prefix;

  constructor(person) {
    this.#prefix = `evalhub:outbox:${person}:`;
  }

  add(decision) {
    const key = randomKey();
    const order = Math.max(0, ...this.waiting().map((earlier) => earlier.order)) + 1;
    localStorage.setItem(this.#prefix + key, JSON.stringify({ ...decision, key, order }));
  }

  remove(key) {
    localStorage.removeItem(this.#prefix + key);
  }

  waiting() {
    return Object.keys(localStorage)
      .filter((name) => name.startsWith(this.#prefix))
      .map((name) => JSON.parse(localStorage.getItem(name)))
      .filter(Boolean)
      .sort((first, second) => first.order - second.order);
  }
}

export class Drafts {
  #prefix;

  constructor(person) {
    this.#prefix = `evalhub:note:${person}:`;
  }

  read(task) {
    return localStorage.getItem(this.#prefix + task);
  }

  write(task, note) {
    localStorage.setItem(this.#prefix + task, note);
  }

  discard(task) {
    localStorage.removeItem(this.#prefix + task);
  }
}
