// The operator's screens, and the menu of them.

/** @import { FunctionComponent } from "preact" */
/** @import { IconName } from "../views/icon.jsx" */
import { operatorScreen } from "../state/live.js";
import { hrefOf } from "../state/route.js";
import { Icon } from "../views/icon.jsx";
import { PaneHeader } from "../views/pane-header.jsx";
import { Agents } from "./agents.jsx";
import { Customers } from "./customers.jsx";
import { Failures } from "./failures.jsx";
import { Keys } from "./keys.jsx";
import { UsageScreen } from "./usage.jsx";

/** @type {{view: string, title: string, about: string, icon: IconName, Body: FunctionComponent}[]} */
const SCREENS = [
  { view: "agents", title: "Agents", about: "Open tasks, over all customers", icon: "agents", Body: Agents },
  { view: "failures", title: "Failures", about: "The last 7 days, newest first", icon: "alert", Body: Failures },
  { view: "usage", title: "Usage", about: "Tasks that ended, by day in UTC", icon: "usage", Body: UsageScreen },
  { view: "keys", title: "Keys", about: "API keys that work with no deploy", icon: "keys", Body: Keys },
  { view: "customers", title: "Customers", about: "Everyone with a key or a task", icon: "customers", Body: Customers },
];

/** @param {string} name */
const screenNamed = (name) => SCREENS.find(({ view }) => view === name) ?? SCREENS[0];

export function OperatorMenu() {
  const shown = screenNamed(operatorScreen.value);
  return (
    <div class="menu">
      {SCREENS.map(({ view, title, icon }) => (
        <a href={hrefOf({ view })} aria-current={view === shown.view ? "page" : undefined}>
          <Icon name={icon} />
          {title}
        </a>
      ))}
    </div>
  );
}

/** Under an open task it is only hidden, so that the way back finds it as it was. @param {{name: string, isCovered: boolean}} props */
export function OperatorScreen({ name, isCovered }) {
  const { view, title, about, Body } = screenNamed(name);
  return (
    <main class="pane" hidden={isCovered}>
      {!isCovered && <PaneHeader title={title} subtitle={about} />}
      <section key={view} class="stage report" aria-label={title} tabindex={0}>
        <Body />
      </section>
    </main>
  );
}
