// The worklist: its filters, its cursor, and the few rows that are on the screen.

import { slideLink } from "./address.js";
import { $, el, fill } from "./dom.js";
import { GROUPS, count, slides } from "./words.js";
import { drawRow } from "./worklist-row.js";

const ROW_HEIGHT = 76;
const SPARE_ROWS = 4;

let state = { rows: [], loading: true, waiting: 0, problems: [] };
let shown = [];
let group = "";
let cursor = null; // an id, so that it stays on its slide while new results arrive
let round = null; // the order in which slides are being stepped through
let drawn = new Map();
let scrollTop = 0;

$("rows").style.setProperty("--row-height", `${ROW_HEIGHT}px`);

export function update(next) {
  if (Boolean(next.blind) !== Boolean(state.blind)) {
    // Going blind, neither the old order nor the old filters may give the answers away.
    round = cursor = null;
    group = $("by-diagnosis").value = $("by-status").value = "";
  }
  state = next;
  filter();
}

export function open() {
  round = null;
  $("scroller").scrollTop = scrollTop;
  $("scroller").focus();
  moveCursor(0);
}

export function leave(id) {
  cursor = id;
}

/** The slides before and after one. The order holds until the worklist is seen again. */
export function neighbours(id) {
  if (!round?.includes(id) || state.loading) {
    round = (shown.some((row) => row.id === id) ? shown : state.rows).map((row) => row.id);
  }
  const order = round;
  const index = order.indexOf(id);
  if (state.loading) round = null;
  return { index, total: order.length, previous: order[index - 1], next: order[index + 1] };
}

function filter() {
  const words = $("search").value.normalize().toLowerCase().split(/\s+/).filter(Boolean);
  const [diagnosis, status] = [$("by-diagnosis").value, $("by-status").value];
  const unreviewed = $("unreviewed").checked;
  const matching = state.rows.filter(
    (row) =>
      (!diagnosis || row.diagnosis === diagnosis) &&
      (!status || row.status === status) &&
      !(unreviewed && row.reviewed) &&
      words.every((word) => searchable(row).includes(word)),
  );
  shown = matching.filter((row) => !group || row.group === group);
  drawGroups(matching);
  drawTally();
  $("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  $("empty").hidden = shown.length > 0;
  $("empty").textContent = whyEmpty();
  drawRows();
}

function searchable(row) {
  const fields = [row.id, row.patient, row.site, row.reason, row.diagnosis, row.reported];
  return (row.searchable ??= fields.join(" ").normalize().toLowerCase());
}

function whyEmpty() {
  if (state.rows.length) return "No slide matches the search and the filters.";
  return state.loading ? "Reading the results…" : "No results yet. They appear here as Lobule finishes them.";
}

function drawGroups(rows) {
  const counts = {};
  for (const row of rows) counts[row.group] = (counts[row.group] ?? 0) + 1;
  const tab = (name, title, number) =>
    el("button.tab", { ariaPressed: String(name === group), onclick: () => choose(name) },
      title, el(`span.count.${name || "all"}`, count(number)));
  const tabs = Object.entries(GROUPS)
    .filter(([name]) => counts[name] || name === group)
    .map(([name, [, title]]) => tab(name, title, counts[name] ?? 0));
  fill($("groups"), tab("", "All", rows.length), tabs);
}

function drawTally() {
  const reviewed = state.rows.filter((row) => row.reviewed).length;
  const parts = [
    `${count(reviewed)} of ${slides(state.rows.length)} reviewed`,
    state.loading ? "still reading results" : state.waiting > 0 && `${count(state.waiting)} not yet diagnosed`,
    ...state.problems,
  ];
  $("tally").textContent = parts.filter(Boolean).join(" · ");
}

function choose(name) {
  group = name;
  refilter();
}

function refilter() {
  cursor = null;
  $("scroller").scrollTop = 0;
  filter();
}

function drawRows() {
  if ($("worklist").hidden) return;
  scrollTop = $("scroller").scrollTop;
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const last = first + Math.ceil($("scroller").clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const kept = new Map();
  const selected = cursor ?? shown[0]?.id;
  shown.slice(first, last).forEach((row, offset) => {
    // An unchanged row keeps its element, and with it its thumbnail and any click in progress.
    const content = JSON.stringify({ ...row, searchable: undefined });
    const element = drawn.get(content) ?? drawRow(row);
    element.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    element.ariaCurrent = String(row.id === selected);
    kept.set(content, element);
  });
  for (const [content, element] of drawn) if (!kept.has(content)) element.remove();
  let previous = null;
  for (const element of kept.values()) {
    const expected = previous ? previous.nextSibling : $("rows").firstChild;
    if (element !== expected) $("rows").insertBefore(element, expected);
    previous = element;
  }
  drawn = kept;
}

function cursorIndex() {
  return Math.max(0, shown.findIndex((row) => row.id === cursor));
}

function moveCursor(steps) {
  const index = Math.max(0, Math.min(shown.length - 1, cursorIndex() + steps));
  if (steps || cursor !== null) cursor = shown[index]?.id ?? null;
  const scroller = $("scroller");
  const lowest = (index + 1) * ROW_HEIGHT + $("columns").offsetHeight - scroller.clientHeight;
  scroller.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(scroller.scrollTop, lowest));
  drawRows();
}

function openCursor() {
  if (shown.length) location.hash = slideLink(shown[cursorIndex()].id);
}

const pageOfRows = () => Math.floor($("scroller").clientHeight / ROW_HEIGHT) - 1;

export const keys = {
  j: () => moveCursor(1),
  k: () => moveCursor(-1),
  ArrowDown: () => moveCursor(1),
  ArrowUp: () => moveCursor(-1),
  PageDown: () => moveCursor(pageOfRows()),
  PageUp: () => moveCursor(-pageOfRows()),
  End: () => moveCursor(Infinity),
  Home: () => moveCursor(-Infinity),
  Enter: openCursor,
  "/": () => $("search").select(),
};

for (const id of ["search", "by-diagnosis", "by-status", "unreviewed"]) $(id).oninput = refilter;
$("search").onkeydown = (event) => {
  if (!["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  keys[event.key]();
};
$("scroller").onscroll = drawRows;
new ResizeObserver(drawRows).observe($("scroller"));
