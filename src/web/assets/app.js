// Follows the server's updates, keeps filters in the URL, and sends actions.

import { morph } from "./morph.js";

/** The server says something every second, unless it is waiting for the cluster. */
const SILENCE_MS = 10_000;
const RETRY_MS = 1000;
const TYPING_MS = 120;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));

/** @type {EventSource | undefined} */
let source;
let timer = 0;

function disconnect() {
  source?.close();
  clearTimeout(timer);
}

function connect() {
  disconnect();
  // A browser has six connections for a host, which tabs in the background would use up.
  if (document.hidden) return;
  source = new EventSource(location.href);
  timer = setTimeout(lose, SILENCE_MS);
  source.onerror = lose;
  source.onmessage = (event) => {
    /** @type {{reload?: boolean, title?: string, html?: string}} */
    const news = JSON.parse(event.data);
    if (news.reload) {
      disconnect();
      return location.reload();
    }
    clearTimeout(timer);
    timer = setTimeout(lose, SILENCE_MS);
    setConnection("Live");
    if (news.title) document.title = news.title;
    if (news.html) morph(byId("main"), news.html);
  };
}

function lose() {
  disconnect();
  setConnection("Offline");
  timer = setTimeout(connect, RETRY_MS);
}

/** @param {"Live" | "Offline"} state */
function setConnection(state) {
  if (document.body.dataset.connection === state) return;
  document.body.dataset.connection = byId("connection").textContent = state;
  byId("lost").hidden = state === "Live";
}

let typing = 0;

/** @param {Event} event */
function filter(event) {
  const form = event.target instanceof Element && event.target.closest("form[data-query]");
  if (!(form instanceof HTMLFormElement)) return;
  if (event.type === "submit") event.preventDefault();
  clearTimeout(typing);
  typing = setTimeout(() => {
    const query = new URLSearchParams();
    new FormData(form).forEach((value, name) => value && query.set(name, String(value)));
    history.replaceState(null, "", location.pathname + (query.toString() && `?${query}`));
    connect();
  }, TYPING_MS);
}

/**
 * @param {"busy" | "good" | "held" | "bad"} tone
 * @param {string} text
 */
function reply(tone, text) {
  const [words, close] = [document.createElement("p"), document.createElement("button")];
  words.textContent = text;
  Object.assign(close, { textContent: "Dismiss", className: "quiet" });
  close.onclick = () => byId("reply").replaceChildren();
  byId("reply").className = tone;
  byId("reply").replaceChildren(words, close);
}

/**
 * @param {HTMLElement} button
 * @returns {Promise<boolean>}
 */
function isConfirmed(button) {
  byId("confirm-title").textContent = button.title;
  byId("confirm-text").textContent = button.dataset.warning ?? "";
  byId("confirm-yes").textContent = button.textContent;
  byId("confirm-yes").className = button.matches(".danger") ? "primary danger" : "primary";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** @type {Set<string>} */
const sending = new Set();

/** @param {HTMLElement} button */
async function act(button) {
  // Read now: by the time that it is confirmed, the button may be about another revision.
  const { url = "", action = "", revision = "", step = "", to, warning } = button.dataset;
  if (sending.has(action) || (warning && !(await isConfirmed(button)))) return;
  const body = new URLSearchParams({ action, revision, step, ...(to && { to }) });
  sending.add(action);
  reply("busy", `Waiting for the reply to ${action}, for revision ${revision}…`);
  try {
    // Behind a proxy, a redirect leads to its sign-in, and must not pass for a reply.
    const response = await fetch(url, { method: "POST", body, redirect: "error" });
    const isOurs = response.headers.get("content-type")?.startsWith("text/plain");
    const text = isOurs ? await response.text() : `It was answered with HTTP ${response.status}.`;
    reply(!isOurs || !response.ok ? "bad" : response.status === 200 ? "good" : "held", text);
  } catch {
    reply("bad", `No reply came, so the ${action} may or may not have been done.`);
  } finally {
    sending.delete(action);
  }
}

document.addEventListener("visibilitychange", connect);
for (const type of ["input", "change", "submit"]) document.addEventListener(type, filter);
document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("button[data-action]");
  if (button instanceof HTMLElement) act(button);
});
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});
connect();
