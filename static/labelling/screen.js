// The labelling screen. A decision goes to the outbox, the next item shows at once, and the server hears afterwards.

import { Connection, request, troubleOf } from "./connection.js";
import { Desk, parse } from "./desk.js";
import "./keys.js";
import { Drafts, Outbox, tabKey } from "./storage.js";
import { part, showItem, showProgress, showRecent, showRefusal, showSaving, showStatus } from "./view.js";

const DECISIONS_PER_MESSAGE = 50;
const RENEW_LEASE_MS = 60_000;
const ASK_AGAIN_MS = 5_000;
// A tab that nobody has touched for this long lets its leases run out.
const IDLE_MS = 15 * 60_000;
// When the server takes the item on screen away, a key that was meant for it must not label its replacement.
const AFTER_SWAP_MS = 600;

const { person, exchangeUrl, csrfCookie } = part("screen").dataset;
const desk = new Desk();
const outbox = new Outbox(person);
const drafts = new Drafts(person);

let shown = null;
let shownAt = 0;
let deafUntil = 0;
let touchedAt = Date.now();
let resting = false;
let trouble = null;
let started = false;
let wantsSkipped = false;

const connection = new Connection({
  url: exchangeUrl,
  // Signing in again in another tab changes the token, and the cookie has the new one.
  csrfToken: () => document.cookie.match(`(?:^|; )${csrfCookie}=([^;]+)`)?.[1],
  compose: () => ({
    person: Number(person),
    tab: tabKey(),
    decisions: outbox.waiting().slice(0, DECISIONS_PER_MESSAGE),
    holding: desk.hand.map(({ id }) => id),
    recent: !started,
    skipped: wantsSkipped,
  }),
  receive(reply, message) {
    for (const { key } of message.decisions) outbox.remove(key);
    if (reply.refused.length) showRefusal(reply.refused.join(" "));
    if (message.recent || reply.refused.length) Object.assign(desk, { recent: reply.recent, reopened: null });
    if (message.skipped) wantsSkipped = false;
    started = true;
    trouble = null;
    desk.take(reply.hand, outbox.waiting());
    if (shown && desk.current !== shown) deafUntil = performance.now() + AFTER_SWAP_MS;
    showProgress(reply.progress);
    showStatus(reply.status);
    draw();
    resting = Date.now() - touchedAt > IDLE_MS;
    if (outbox.waiting().length) connection.exchange();
    else if (!resting) connection.exchangeIn(desk.hand.length ? RENEW_LEASE_MS : ASK_AGAIN_MS);
  },
  fail(kind) {
    trouble = kind;
    draw();
  },
});

function draw() {
  if (desk.current !== shown) {
    shown = desk.current;
    shownAt = performance.now();
    showItem(desk, shown ? (drafts.read(shown.id) ?? shown.note ?? "") : "");
  }
  part("status").hidden = Boolean(shown);
  const unsent = outbox.waiting();
  showRecent(desk, unsent);
  showSaving(unsent, trouble);
}

function decide(choice) {
  if (!desk.current || performance.now() < deafUntil) return;
  // Skipping a reopened item leaves its label as it is.
  if (choice === "skip" && desk.reopened) return reopen(null);
  const { id } = desk.current;
  const note = part("note").value;
  outbox.add({ task: id, choice, note, seconds: (performance.now() - shownAt) / 1000 });
  drafts.discard(id);
  desk.decide(choice, note);
  showRefusal("");
  draw();
  connection.exchange();
}

async function reopen(task) {
  try {
    if (task) task.element ??= parse((await request(task.url)).html);
    desk.reopened = task;
  } catch (error) {
    trouble = troubleOf(error);
    connection.exchange();
  }
  draw();
}

const actions = {
  undo: () => desk.previous && reopen(desk.previous),
  resume: () => reopen(null),
  help: () => part("help").showModal(),
  skipped() {
    wantsSkipped = true;
    connection.exchange();
  },
};

document.addEventListener("click", (event) => {
  const { choice, action, reopen: id } = event.target.closest("button")?.dataset ?? {};
  // The second half of a double click would label the next item unread.
  if (choice && event.detail < 2) decide(choice);
  if (action) actions[action]();
  if (id) reopen(desk.recent.find((task) => task.id === id));
});

part("note").addEventListener("input", () => drafts.write(desk.current.id, part("note").value));

for (const activity of ["keydown", "pointermove", "scroll"]) {
  addEventListener(activity, () => {
    touchedAt = Date.now();
    if (resting) connection.exchange();
    resting = false;
  });
}
addEventListener("online", () => connection.exchange());

connection.exchange();
