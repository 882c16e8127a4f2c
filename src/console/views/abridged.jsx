// A long run of items with its middle left out, so that thousands of them cannot stall the page.

/** @import { ComponentChild } from "preact" */
import { useState } from "preact/hooks";
import { count } from "../model/format.js";

const AT_EACH_END = 50;
const STEP = 500;

/**
 * @template Item
 * @param {{items: Item[], draw: (item: Item, place: number) => ComponentChild}} props `draw` gives each a key.
 */
export function Abridged({ items, draw }) {
  const [head, setHead] = useState(AT_EACH_END);
  const tailStart = items.length - AT_EACH_END;
  if (tailStart <= head) return <>{items.map(draw)}</>;
  const gap = (
    <button key="gap" class="gap" onClick={() => setHead(head + STEP)}>
      Show more ({count(tailStart - head)} left out)
    </button>
  );
  const tail = items.slice(tailStart).map((item, place) => draw(item, tailStart + place));
  return <>{[...items.slice(0, head).map(draw), gap, ...tail]}</>;
}
