// The frame: a side bar and a pane. A narrow screen has room for one of them.

import { OperatorMenu, OperatorScreen } from "../operator/screens.jsx";
import { draftIds } from "../state/drafts.js";
import { operatorScreen } from "../state/live.js";
import { question } from "../state/question.js";
import { filteredHref, hrefOf, isLinkCut, openId, openOwner, route } from "../state/route.js";
import { account, canOperate, isChangingToken, signOut } from "../state/session.js";
import { Confirmation } from "./confirmation.jsx";
import { Lapse } from "./door.jsx";
import { Filters } from "./filters.jsx";
import { focusMain, useFocusOnArrival } from "./focus.js";
import { TaskList } from "./list.jsx";
import { NewTask } from "./new-task.jsx";
import { Empty } from "./notices.jsx";
import { PaneHeader } from "./pane-header.jsx";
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
        <button
          class="plain"
          aria-expanded={isChangingToken.value}
          onClick={() => (isChangingToken.value = !isChangingToken.value)}
        >
          Token
        </button>
        <button class="plain" onClick={askToSignOut}>
          Sign out
        </button>
      </div>
    </nav>
  );
}

function CutLink() {
  return (
    <main class="pane">
      <PaneHeader title="This link is cut off" hasBack />
      <div class="stage">
        <Empty title="Its id is not whole">An id has 36 characters. Copy the link again, to its end.</Empty>
      </div>
    </main>
  );
}

/** @param {{id: string, screen: string}} props */
function Panes({ id, screen }) {
  if (isLinkCut.value) return <CutLink />;
  return (
    <>
      {screen && <OperatorScreen name={screen} isCovered={id !== ""} />}
      {id && <TaskPane id={id} owner={openOwner.value} />}
      {!id && !screen && <NewTask />}
    </>
  );
}

export function App() {
  useFocusOnArrival();
  const id = openId.value;
  const screen = operatorScreen.value;
  let shows = "list";
  if (id || isLinkCut.value || route.value.view === "new") shows = "pane";
  else if (screen) shows = "both";

  return (
    <div class={`app shows-${shows} ${screen ? "operating" : ""}`}>
      <button class="skip" onClick={focusMain}>
        Skip to the pane
      </button>
      <Lapse />
      <SideBar />
      <Panes id={id} screen={screen} />
      {question.value && <Confirmation key={question.value} asked={question.value} />}
    </div>
  );
}
