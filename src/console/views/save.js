// Hands the browser a file to save.

const KEPT_MS = 60_000;

/** Never under a sender's media type: a page or an SVG is to be saved, not opened. @param {string} name @param {BlobPart} content */
export function save(name, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEPT_MS);
}
