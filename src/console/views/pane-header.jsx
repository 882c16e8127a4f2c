// The top of the pane, with the heading that takes the focus on arrival.

/** @import { ComponentChildren } from "preact" */
import { useEffect } from "preact/hooks";
import { hrefOf, route } from "../state/route.js";
import { Icon } from "./icon.jsx";

/** @param {{title: string, subtitle?: string, hasBack?: boolean, children?: ComponentChildren}} props */
export function PaneHeader({ title, subtitle, hasBack, children }) {
  const { view, owner } = route.value;
  useEffect(() => {
    document.title = `${title} · a2a-edge`;
  }, [title]);
  const back = hrefOf({ ...route.value, view: view === "new" ? "tasks" : view, task: "", owner: "" });
  return (
    <header class="pane-header">
      {hasBack && (
        <a
          class={owner ? "button back" : "button back if-narrow"}
          href={back}
          aria-label={owner ? "Back" : "Back to tasks"}
        >
          <Icon name="back" />
        </a>
      )}
      <div class="heading">
        <h1 id="title" tabindex={-1}>
          {title}
        </h1>
        {subtitle && <p>{subtitle}</p>}
      </div>
      {children && <div class="actions">{children}</div>}
    </header>
  );
}
