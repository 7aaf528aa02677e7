// Many rows at once. Answered tiles stay in their places until the page is done.

import { open, show, turnPage } from "./actions.js";
import { byId, h, key, number } from "./dom.js";
import { changed, isAnswered, isNarrowed, state } from "./state.js";
import { outcome, shape, tileCaption, tileContent } from "./tile.js";

let drawn = { tiles: null, list: null };

export function gridView() {
  const { tiles, offset, total, selected } = state;
  if (drawn.tiles !== tiles) {
    const attributes = { id: "grid", role: "listbox", "aria-multiselectable": true, "aria-label": "Rows", tabindex: 0 };
    drawn = { tiles, list: h(`ul.tiles.large.${shape(tiles[0])}`, attributes, tiles.map(tile)) };
  }
  [...drawn.list.children].forEach((element, at) => {
    element.setAttribute("aria-selected", selected.has(tiles[at].position));
    element.classList.toggle("cursor", at === state.cursor);
  });
  drawn.list.setAttribute("aria-activedescendant", `tile-${state.cursor}`);
  return [
    h("div.pager", {},
      h("button", { id: "select-all", onclick: selectAll }, selected.size ? "Select none" : "Select all", key(selected.size ? "Esc" : "Ctrl A")),
      pairs(),
      h("span.range", {}, `${number(offset + 1)}–${number(offset + tiles.length)} of ${number(total)}`),
      h("button", { id: "earlier", disabled: !offset, onclick: () => turnPage(false), "aria-label": "Previous page" }, "‹"),
      h("button", { id: "later", disabled: offset + tiles.length >= total, onclick: () => turnPage(true), "aria-label": "Next page" }, "›")),
    drawn.list,
  ];
}

function tile(row, at) {
  const onclick = (event) => {
    if (event.detail === 2) return open(row.position);
    if (event.shiftKey) selectUpTo(at);
    state.cursor = at;
    event.shiftKey ? changed("rows") : toggle();
  };
  const attributes = { id: `tile-${at}`, role: "option", "data-row": row.row, "data-outcome": outcome(row), onclick };
  return h("li.tile", attributes, tileContent(row), tileCaption(row));
}

/** The commonest changes. A grid of one change is far quicker to judge than a mixed one. */
function pairs() {
  const { estimate } = state.progress;
  const fits = ["queue", "suspects"].includes(state.view.kind) && !isNarrowed();
  if (!fits || !estimate?.pairs.length || (estimate.first_left && state.view.kind === "queue")) return null;
  const chip = ([given, to, n]) =>
    h("button.chip", { onclick: () => show({ view: { kind: "suspects", given, to } }) }, `${given} → ${to}`, h("small", {}, `(${number(n)})`));
  return h("div.pairs", { role: "group", "aria-label": "Commonest suggested changes" }, estimate.pairs.map(chip));
}

function selectUpTo(at) {
  const [from, to] = [state.cursor, at].sort((a, b) => a - b);
  for (const row of state.tiles.slice(from, to + 1)) state.selected.add(row.position);
}

export function toggle() {
  const position = state.tiles[state.cursor]?.position;
  if (position !== undefined && !state.selected.delete(position)) state.selected.add(position);
  changed("rows");
}

function selectAll() {
  state.selected.size ? selectNone() : selectUnreviewed();
}

export function selectUnreviewed() {
  const waiting = state.tiles.filter((row) => !isAnswered(row) && !row.skipped);
  state.selected = new Set((waiting.length ? waiting : state.tiles).map((row) => row.position));
  changed("rows");
}

export function selectNone() {
  state.selected.clear();
  changed("rows");
}

export function move(across, down, selecting) {
  if (!byId("grid")) return;
  const columns = getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;
  const at = state.cursor + across + down * columns;
  if (at < 0 || at >= state.tiles.length) return;
  if (selecting) selectUpTo(at);
  state.cursor = at;
  changed("rows");
}
