// What this tab is showing. The answers themselves live on the server.

export const WHOLE_QUEUE = { kind: "queue", given: "", to: "", search: "" };

const remembered = JSON.parse(sessionStorage.getItem(location.pathname) ?? "{}");

export const state = {
  view: { ...WHOLE_QUEUE },
  grid: false,
  undos: [],
  goOn: false, // past the point where checking pays
  ...remembered,
  about: null,
  runId: null,
  classes: [],
  progress: null,
  recent: [],
  total: 0,
  offset: 0,
  detail: null,
  opened: false, // the row was asked for, and is not just the next in the list
  paused: false, // settled when rows arrive, so that none is taken away while it is being judged
  tiles: [],
  cursor: 0,
  selected: new Set(),
  copies: true,
};

export function remember() {
  const { view, grid, undos, goOn } = state;
  sessionStorage.setItem(location.pathname, JSON.stringify({ view, grid, goOn, undos: undos.slice(-500) }));
}

export const isAnswered = (row) => row.answer !== null || row.dropped;
export const isNarrowed = () => Boolean(state.view.given || state.view.to || state.view.search);
export const isWholeQueue = () => state.view.kind === "queue" && !isNarrowed();

/** The queue has rows, but too few of them are wrong to be worth the time. */
export function isLowYield() {
  const { estimate } = state.progress;
  const low = estimate && !estimate.pays && !estimate.first_left;
  return Boolean(low) && isWholeQueue() && state.total > 0 && !state.goOn && !state.opened;
}

/** The rows that an answer would go to. */
export function targets() {
  if (!state.progress || state.paused) return [];
  if (!state.grid) return state.detail ? [state.detail] : [];
  const selected = state.tiles.filter((tile) => state.selected.has(tile.position));
  return selected.length ? selected : state.tiles.slice(state.cursor, state.cursor + 1);
}

const listeners = { rows: [], progress: [] };

/** "rows" follows a change of what is shown, and "progress" also one of the figures alone. */
export const on = (change, listener) => listeners[change].push(listener);

export function changed(change) {
  const called = change === "rows" ? [...listeners.rows, ...listeners.progress] : listeners.progress;
  for (const listener of called) listener();
}
