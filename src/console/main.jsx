// The console's entry point: signing in and out, and which view the address names.

import { Api, tokenFor } from "./api.js";
import { byId, control, explain } from "./dom.js";
import { TaskList } from "./list.js";
import { Pane } from "./pane.js";

/** Reloads, so that nothing of this caller stays in the page. @param {string} reason */
function signOut(reason) {
  sessionStorage.removeItem("token");
  sessionStorage.setItem("reason", reason);
  location.reload();
}

/** @param {string} problem */
function showDoor(problem) {
  byId("door").hidden = false;
  byId("sign-in-problem").textContent = problem;
  byId("credential").focus();
}

/** Who a token that the server has accepted is for. @param {string} token */
function callerOf(token) {
  const payload = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = Uint8Array.from(payload, (char) => char.charCodeAt(0));
  const { sub, org } = JSON.parse(new TextDecoder().decode(bytes));
  return org ? `${sub} · ${org}` : String(sub);
}

/** @param {string} token */
async function signIn(token) {
  const api = new Api(token, (reason) => sessionStorage.getItem("token") && signOut(reason));
  const { agents, default: defaultAgent } = await api.agents();
  sessionStorage.setItem("token", token);
  control("credential").value = "";
  byId("who").textContent = callerOf(token);
  byId("door").hidden = true;
  byId("app").hidden = false;

  const list = new TaskList(api, agents);
  const pane = new Pane(api, list, agents, defaultAgent ?? undefined);
  const route = () => {
    const address = new URLSearchParams(location.hash.slice(1));
    const [agent, id] = [address.get("agent"), address.get("task") ?? ""];
    // A narrow screen has room for the list or the pane.
    byId("app").className = location.hash ? "on-pane" : "on-list";
    list.select(id);
    // The id goes into a path, and anyone can write a link.
    if (agent && /^[\da-f-]{36}$/i.test(id)) pane.open(agent, id);
    else pane.compose();
  };
  window.onhashchange = route;
  route();
}

byId("sign-out").onclick = () => {
  history.replaceState(null, "", location.pathname);
  signOut("");
};

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  control("connect").disabled = true;
  const credential = control("credential").value.trim();
  tokenFor(credential.replace(/^bearer\s+/i, ""))
    .then(signIn)
    .catch((error) => showDoor(explain(error)))
    .finally(() => (control("connect").disabled = false));
};

const token = sessionStorage.getItem("token");
if (token) {
  signIn(token).catch((error) => showDoor(explain(error)));
} else {
  showDoor(sessionStorage.getItem("reason") ?? "");
  sessionStorage.removeItem("reason");
}
