// The worklist's search box and menus. A column of the table with few values gets a menu of its own.

import { $, el, fill } from "./dom.js";

const MOST_VALUES = 40;
const searchTexts = new WeakMap();
let offered = "";

const menus = () => [...$("by-columns").children];
const plain = (text) => text.normalize().toLowerCase();
// Dates go by month, as on the audit's page.
const choiceOf = (cell) => cell.replace(/^(\d{4}-\d\d)-\d\d(?:[ T][\d:.]+)?$/, "$1");

export function clear() {
  for (const control of [$("search"), $("by-diagnosis"), $("by-status"), ...menus()]) control.value = "";
}

/** Draw the columns' menus for these rows, keeping what is chosen. */
export function offer(rows) {
  const values = new Map();
  for (const { columns } of rows) {
    for (const header in columns) values.set(header, (values.get(header) ?? new Set()).add(choiceOf(columns[header])));
  }
  const naturally = new Intl.Collator(undefined, { numeric: true }).compare;
  const few = [...values]
    .filter(([, { size }]) => size > 1 && size <= MOST_VALUES && size < rows.length)
    .map(([header, cells]) => [header, [...cells].sort(naturally)]);
  if (JSON.stringify(few) === offered) return; // a menu that is open stays open
  offered = JSON.stringify(few);
  const chosen = new Map(menus().map(({ name, value }) => [name, value]));
  const menu = ([header, cells]) =>
    el("select", { name: header, ariaLabel: header },
      el("option", { value: "" }, `Any ${header}`),
      cells.map((cell) => el("option", { value: cell, selected: cell === chosen.get(header) }, cell)));
  fill($("by-columns"), few.map(menu));
}

/** A test of a row against the search and the menus as they are now. */
export function matcher() {
  const words = plain($("search").value).split(/\s+/).filter(Boolean);
  const [diagnosis, status] = [$("by-diagnosis").value, $("by-status").value];
  const cells = menus().map(({ name, value }) => [name, value]).filter(([, value]) => value);
  const unreviewed = $("unreviewed").checked;
  return (row) =>
    (!diagnosis || row.diagnosis === diagnosis) &&
    (!status || row.status === status) &&
    !(unreviewed && row.reviewed) &&
    cells.every(([header, cell]) => choiceOf(row.columns[header] ?? "") === cell) &&
    words.every((word) => searchText(row).includes(word));
}

function searchText(row) {
  if (!searchTexts.has(row)) {
    const fields = [row.name, ...row.slides, row.report, row.reported, row.diagnosis, row.reason];
    searchTexts.set(row, plain([...fields, ...Object.values(row.columns)].join(" ")));
  }
  return searchTexts.get(row);
}
