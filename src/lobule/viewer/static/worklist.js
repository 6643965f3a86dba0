// The worklist: its cursor, and the few rows that are on the screen.

import { slideLink } from "./address.js";
import { $, el, fill } from "./dom.js";
import * as filters from "./filters.js";
import { GROUPS, count, counted } from "./words.js";
import { drawRow } from "./worklist-row.js";

const ROW_HEIGHT = 76;
const SPARE_ROWS = 4;

let state = { rows: [], loading: true, waiting: 0, problems: [] };
let shown = [];
let group = "";
let cursor = null; // a case's name, so that it stays there while new results arrive
let round = null; // the order in which cases are being stepped through
let drawn = new Map();
let scrollTop = 0;
let caseOfSlide = new Map();

$("rows").style.setProperty("--row-height", `${ROW_HEIGHT}px`);

export function update(next) {
  if (Boolean(next.blind) !== Boolean(state.blind) || next.reader !== (state.reader ?? next.reader)) {
    // Going blind, neither the old order nor the old filters may give the answers away.
    round = cursor = null;
    group = "";
    filters.clear();
  }
  state = next;
  caseOfSlide = new Map(state.rows.flatMap((row) => row.slides.map((id) => [id, row])));
  $("subject").textContent = state.by_case ? "Case" : "Slide";
  filters.offer(state.rows);
  filter();
}

export function open() {
  round = null;
  $("scroller").scrollTop = scrollTop;
  $("scroller").focus();
  moveCursor(0);
}

export function leave(id) {
  cursor = rowOf(id)?.name ?? null;
}

export const rowOf = (id) => caseOfSlide.get(id);

/** The slides that open the cases around a slide's. The order holds until the worklist is seen again. */
export function neighbours(id) {
  const holdsSlide = (row) => row.slides.includes(id);
  if (!round?.some(holdsSlide) || state.loading) round = shown.some(holdsSlide) ? shown : state.rows;
  const order = round;
  const index = order.findIndex(holdsSlide);
  if (state.loading) round = null;
  return { index, total: order.length, previous: order[index - 1]?.slide, next: order[index + 1]?.slide };
}

function filter() {
  const matching = state.rows.filter(filters.matcher());
  shown = matching.filter((row) => !group || row.group === group);
  drawGroups(matching);
  drawTally();
  $("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  $("empty").hidden = shown.length > 0;
  $("empty").textContent = whyEmpty();
  drawRows();
}

function whyEmpty() {
  if (state.rows.length) return "Nothing matches the search and the filters.";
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
    `${count(reviewed)} of ${counted(state.rows.length, state.by_case ? "case" : "slide")} reviewed`,
    state.loading ? "still reading results" : state.waiting > 0 && `${counted(state.waiting, "slide")} not yet diagnosed`,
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
  const selected = cursor ?? shown[0]?.name;
  shown.slice(first, last).forEach((row, offset) => {
    // An unchanged row keeps its element, and with it its thumbnail and any click in progress.
    const content = JSON.stringify(row);
    const element = drawn.get(content) ?? drawRow(row);
    element.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    element.ariaCurrent = String(row.name === selected);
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
  return Math.max(0, shown.findIndex((row) => row.name === cursor));
}

function moveCursor(steps) {
  const index = Math.max(0, Math.min(shown.length - 1, cursorIndex() + steps));
  if (steps || cursor !== null) cursor = shown[index]?.name ?? null;
  const scroller = $("scroller");
  const lowest = (index + 1) * ROW_HEIGHT + $("columns").offsetHeight - scroller.clientHeight;
  scroller.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(scroller.scrollTop, lowest));
  drawRows();
}

function openCursor() {
  if (shown.length) location.hash = slideLink(shown[cursorIndex()].slide);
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

$("filters").oninput = refilter;
$("search").onkeydown = (event) => {
  if (!["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  keys[event.key]();
};
$("scroller").onscroll = drawRows;
new ResizeObserver(drawRows).observe($("scroller"));
