// Keeps a session with the relay, and shows the broadcast that the address names.

import { readAddress, saveToken, savedToken } from "./address.js";
import { watch } from "./broadcast.js";
import { connect } from "./connect.js";
import { List } from "./list.js";
import { Notice, aboutSession } from "./notices.js";
import { Stage } from "./stage.js";
import { Backoff, onAbort, scoped } from "./tasks.js";

const form = document.getElementById("token-form");
const field = document.getElementById("token");
const toggle = document.getElementById("token-toggle");

const list = new List();
const stage = new Stage(() => showForm(true));

let namespace;
let session; // once the relay has accepted the token
let connecting;
let watching;

function showForm(shown) {
  form.hidden = !shown;
  toggle.ariaExpanded = `${shown}`;
  if (shown) field.focus();
}

function tune() {
  watching?.abort();
  if (!session) return;
  watching = new AbortController();
  if (namespace) watch({ session, namespace, stage }, watching.signal);
  else stage.tell(new Notice("choose"));
}

async function runSession(token, signal) {
  const opened = await connect(token, signal);
  onAbort(opened.signal, () => {
    if (session !== opened) return;
    session = undefined;
    list.reset(false);
    tune();
  });
  const accepted = () => {
    session = opened;
    list.reset(true);
    tune();
  };
  try {
    await opened.listNamespaces({ accepted, add: (name) => list.add(name), remove: (name) => list.remove(name) });
  } catch (error) {
    throw opened.signal.reason ?? error;
  }
  throw opened.signal.reason ?? new Error("the relay ended the list of broadcasts");
}

async function stayConnected(token) {
  connecting?.abort();
  const { signal } = (connecting = new AbortController());
  stage.tell(new Notice("connecting"));
  for (const backoff = new Backoff(); !signal.aborted; await backoff.wait(signal)) {
    const error = await scoped(signal, (scope) => runSession(token, scope)).catch((error) => error);
    if (signal.aborted) return;
    const notice = aboutSession(error, token !== "");
    stage.tell(notice);
    if (notice.mood !== "retry") return;
  }
}

function useToken(token) {
  saveToken(token);
  showForm(false);
  stayConnected(token);
}

function navigate() {
  const address = readAddress();
  namespace = address.namespace;
  watching?.abort();
  list.choose(namespace);
  stage.choose(namespace);
  if (address.token !== undefined) useToken(address.token);
  else if (connecting) tune();
  else stayConnected(savedToken());
}

toggle.addEventListener("click", () => showForm(form.hidden));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(field.value.replace(/\s/g, ""));
  form.reset();
  toggle.focus();
});
addEventListener("hashchange", navigate);
navigate();
