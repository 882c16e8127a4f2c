// Keeps the end of the open task in view as it grows, unless the reader has scrolled away or is selecting.

/** @import { RefObject } from "preact" */
import { useLayoutEffect } from "preact/hooks";

const NEAR_PX = 60;

/** @param {Element} element */
const sizeOf = (element) => `${element.clientWidth} ${element.clientHeight}`;

/** @param {RefObject<HTMLElement | null>} stageRef @param {string} openId */
export function usePinning(stageRef, openId) {
  useLayoutEffect(() => {
    const stage = stageRef.current;
    if (!stage?.firstElementChild) return undefined;
    let isPinned = true;
    let pinnedAt = -1;
    let pinnedSize = "";

    /** How far the open task reaches below what can be seen. */
    const overhang = () => {
      const task = stage.querySelector(".task.open") ?? stage;
      return task.getBoundingClientRect().bottom - stage.getBoundingClientRect().bottom;
    };
    const onScroll = () => {
      // Neither a scroll of our own nor one that a resize causes is the reader's.
      if (stage.scrollTop === pinnedAt || sizeOf(stage) !== pinnedSize) return;
      isPinned = Math.abs(overhang()) < NEAR_PX;
    };
    const growth = new ResizeObserver(() => {
      pinnedSize = sizeOf(stage);
      const selection = getSelection();
      const isSelecting = selection?.type === "Range" && stage.contains(selection.anchorNode);
      if (!isPinned || isSelecting) return;
      stage.scrollTop += overhang();
      pinnedAt = stage.scrollTop;
    });

    stage.addEventListener("scroll", onScroll);
    growth.observe(stage);
    growth.observe(stage.firstElementChild);
    return () => {
      stage.removeEventListener("scroll", onScroll);
      growth.disconnect();
    };
  }, [openId]);
}
