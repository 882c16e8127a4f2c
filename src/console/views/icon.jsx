// Small line drawings. Each stands beside words, or in a control that has a name.

const PATHS = {
  alert: "M8 5v3.5M8 11h.01M14.5 8a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0",
  agents: "M3 5.5h10v7.5H3zM8 5.5V2.5M6 9v.5M10 9v.5",
  back: "M13 8H3M7 4 3 8l4 4",
  close: "m4 4 8 8M12 4l-8 8",
  customers: "M10.5 5a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M3 13.5a5 4 0 0 1 10 0",
  data: "M6 2.5C3 2.5 6 8 2.5 8 6 8 3 13.5 6 13.5M10 2.5C13 2.5 10 8 13.5 8 10 8 13 13.5 10 13.5",
  file: "M9 2H4v12h8.5V5.5zM9 2v3.5h3.5",
  clip: "m13 7.5-5 5a3.2 3.2 0 0 1-4.5-4.5l5-5a2.1 2.1 0 0 1 3 3l-5 5a1 1 0 0 1-1.5-1.5L9.5 5",
  keys: "M8 10.5a2.8 2.8 0 1 1-5.6 0 2.8 2.8 0 0 1 5.6 0M7.2 8.5 13 2.7M11 4.7l2 2",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.3 10.3l3.2 3.2",
  usage: "M3.5 13V8M8 13V3M12.5 13V6.5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {{name: IconName}} props */
export function Icon({ name }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
