// The frame: a side bar and a pane. A narrow screen has room for one of them.

import { OperatorMenu, OperatorScreen } from "../operator/screens.jsx";
import { draftIds } from "../state/drafts.js";
import { operatorScreen } from "../state/live.js";
import { question } from "../state/question.js";
import { filteredHref, hrefOf, openId, openOwner, route } from "../state/route.js";
import { account, canOperate, signOut } from "../state/session.js";
import { Confirmation } from "./confirmation.jsx";
import { Lapse } from "./door.jsx";
import { Filters } from "./filters.jsx";
import { focusMain, useFocusOnArrival } from "./focus.js";
import { TaskList } from "./list.jsx";
import { NewTask } from "./new-task.jsx";
import { TaskPane } from "./task-pane.jsx";

function askToSignOut() {
  const drafts = draftIds.peek().size;
  if (drafts === 0) return signOut();
  question.value = {
    title: "Sign out?",
    subject: drafts === 1 ? "1 unsent draft" : `${drafts} unsent drafts`,
    consequence: "Signing out erases what you have written and not sent.",
    verb: "Erase and sign out",
    act: signOut,
  };
}

function Modes() {
  const isOperating = operatorScreen.value !== "";
  return (
    <div class="modes">
      <a href={hrefOf({ view: "tasks" })} aria-current={!isOperating}>
        Tasks
      </a>
      <a href={hrefOf({ view: "agents" })} aria-current={isOperating}>
        Operate
      </a>
    </div>
  );
}

function SideBar() {
  const { sub, org } = account.value?.caller ?? {};
  const isOperating = operatorScreen.value !== "";
  return (
    <nav class="side" aria-label={isOperating ? "Operate" : "Tasks"}>
      <div class="brand">
        <img src="/console/icon.svg" alt="" width="26" height="26" />
        <strong>a2a-edge</strong>
        {!isOperating && (
          <a id="new-task" class="button primary" href={filteredHref({ view: "new" })}>
            New task
          </a>
        )}
      </div>
      {canOperate.value && <Modes />}
      {isOperating && <OperatorMenu />}
      {!isOperating && <Filters />}
      {!isOperating && <TaskList />}
      <div class="who">
        <span>{org ? `${sub} · ${org}` : sub}</span>
        <a href="/openapi.json">API</a>
        <button class="plain" onClick={askToSignOut}>
          Sign out
        </button>
      </div>
    </nav>
  );
}

export function App() {
  useFocusOnArrival();
  const id = openId.value;
  const screen = operatorScreen.value;
  let shows = "list";
  if (id || route.value.view === "new") shows = "pane";
  else if (screen) shows = "both";

  return (
    <div class={`app shows-${shows} ${screen ? "operating" : ""}`}>
      <button class="skip" onClick={focusMain}>
        Skip to the pane
      </button>
      <Lapse />
      <SideBar />
      {screen && <OperatorScreen name={screen} isCovered={id !== ""} />}
      {id && <TaskPane id={id} owner={openOwner.value} />}
      {!id && !screen && <NewTask />}
      {question.value && <Confirmation key={question.value} asked={question.value} />}
    </div>
  );
}
