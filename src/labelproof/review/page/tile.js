// A row in brief: in the grid, and among the similar rows and copies.

import { count, h } from "./dom.js";
import { imageAddress } from "./server.js";

export function picture(row, size) {
  const image = h("img", { src: imageAddress(row.position, size), alt: `Image of row ${row.row}`, draggable: "false" });
  image.addEventListener("error", () => image.replaceWith(h("p.unread", {}, "This image cannot be read.")));
  return image;
}

export const rowName = (row) => (row.id === null ? `Row ${row.row}` : row.id);

export function tileContent(row) {
  if (row.image) return h("div.content", {}, picture(row, "small"));
  const text = row.texts.map((one) => one.text).join(" · ");
  if (text) return h("div.content", {}, h("p.excerpt", { dir: "auto" }, text));
  const cell = (one) => h(one.unusual ? "li.unusual" : "li", {}, h("span", {}, one.name), h("b", {}, one.value || "–"));
  return h("div.content", {}, row.cells.length ? h("ul.few-cells", {}, row.cells.map(cell)) : h("p.excerpt", {}, rowName(row)));
}

/** How an answer turned out, which is also its colour. */
export function outcome(row) {
  if (row.dropped) return "dropped";
  if (row.answer === null) return row.skipped ? "skipped" : "unreviewed";
  return row.given === null || row.answer === row.given ? "kept" : "changed";
}

export function outcomeText(row) {
  const texts = {
    dropped: "Dropped",
    skipped: "Skipped",
    kept: `✓ ${row.answer}`,
    changed: `✎ ${row.answer}`,
    unreviewed: row.blind ? "Spot check" : (row.given ?? "No label"),
  };
  return texts[outcome(row)];
}

/** Beside a `detail` view, the colour says whether this label is that row's, or its suggestion. */
export function tileCaption(row, detail = null) {
  const text = outcomeText(row), kind = outcome(row), withSuggestion = !detail;
  const label = row.answer ?? row.given;
  const side = detail && label !== null && (label === detail.given ? ".agrees" : label === detail.suggested && ".suggested");
  const suggests = withSuggestion && kind === "unreviewed" && row.suggested !== null;
  const copies = withSuggestion && row.copies > 0 && h("small", { title: `It has ${count(row.copies, "copy", "copies")}` }, `×${row.copies + 1}`);
  return h(
    "div.caption",
    { "data-outcome": detail ? "unreviewed" : kind },
    h(`span.label${side || ""}`, { title: text }, text),
    suggests && h("span.suggestion", { title: row.suggested }, `→ ${row.suggested}`),
    withSuggestion && kind === "changed" && h("s.muted", { title: row.given }, row.given),
    copies,
  );
}

export const shape = (row) => (row.image ? "images" : "words");
