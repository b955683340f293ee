// Talks to the server, one exchange at a time and in order, and keeps trying until it is heard.

const TIMEOUT_MS = 15_000;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 5_000;

class SignedOut extends Error {}

export async function request(url, options = {}) {
  const response = await fetch(url, { ...options, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) throw new SignedOut();
  if (!response.ok) throw new Error(`The server answered ${response.status}`);
  return response.json();
}

export function troubleOf(error) {
  return error instanceof SignedOut ? "signed-out" : "offline";
}

export class Connection {
  #busy = false;
  #wanted = false;
  #retryMs = FIRST_RETRY_MS;
  #timer;

  // `compose` builds a message, `receive` takes the reply and the message, `fail` takes the kind of trouble.
  constructor({ url, csrfToken, compose, receive, fail }) {
    Object.assign(this, { url, csrfToken, compose, receive, fail });
  }

  async exchange() {
    this.#wanted = true;
    if (this.#busy) return;
    this.#busy = true;
    clearTimeout(this.#timer);
    try {
      while (this.#wanted) {
        this.#wanted = false;
        const message = this.compose();
        this.receive(await this.#post(message), message);
      }
      this.#retryMs = FIRST_RETRY_MS;
    } catch (error) {
      this.fail(troubleOf(error));
      this.exchangeIn(this.#retryMs);
      this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS);
    } finally {
      this.#busy = false;
    }
  }

  exchangeIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.exchange(), milliseconds);
  }

  #post(message) {
    const headers = { "Content-Type": "application/json", "X-CSRFToken": this.csrfToken() };
    return request(this.url, { method: "POST", headers, body: JSON.stringify(message) });
  }
}
