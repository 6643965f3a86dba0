// The lesions, most suspicious first: going to them, and confirming or relabelling them.

import { $, el, fill, once, toast } from "./dom.js";
import { boxOf, edgesOf } from "./markers.js";
import { frameBox } from "./microscope.js";
import * as overlay from "./overlay.js";
import { send } from "./review.js";
import { DIAGNOSES, SHORT, area, length, named, percent } from "./words.js";

const LISTED_AT_FIRST = 5;

let slide = null;
let selected = null;
let allListed = false;

export function show(next) {
  if (next?.id !== slide?.id) [selected, allListed] = [null, false];
  slide = next;
  const lesions = slide?.lesions ?? [];
  const drawn = lesions.map(({ key, number, earlier, rings, review, diagnosis }) => ({
    key, number, earlier, boxes: rings.map(boxOf), path: overlay.pathOf(rings), edges: edgesOf(rings),
    reviewed: review?.diagnosis, diagnosis: review?.diagnosis ?? diagnosis,
  }));
  overlay.update({ lesions: drawn, selected });
  $("lesions").hidden = !lesions.length;
  if (lesions.length) draw();
}

export function step(by) {
  const lesions = slide?.lesions ?? [];
  if (!lesions.length) return;
  const index = lesions.findIndex(({ key }) => key === selected);
  select(lesions.at(index < 0 ? Math.min(by, 0) : (index + by) % lesions.length));
}

export function confirm() {
  const lesion = slide?.lesions.find(({ key }) => key === selected);
  if (lesion && lesion.review?.diagnosis !== lesion.diagnosis) label(lesion, lesion.diagnosis);
  if (!lesion && slide?.lesions.length) toast("Go to a lesion first, with N.");
}

function select(lesion) {
  selected = lesion.key;
  overlay.update({ selected });
  frameBox(lesion.box);
  draw();
  $("lesions").querySelector(".selected").scrollIntoView({ block: "nearest" });
}

function label({ key, review }, diagnosis) {
  send(slide, { fingerprint: slide.fingerprint, lesion: key, diagnosis, after: review?.number ?? 0 });
}

function draw() {
  const focused = $("lesions").contains(document.activeElement);
  const { lesions } = slide;
  const reached = lesions.findLastIndex(({ key, review }) => key === selected || review?.diagnosis) + 1;
  const listed = allListed ? lesions : lesions.slice(0, Math.max(LISTED_AT_FIRST, reached));
  const listAll = () => {
    allListed = true;
    draw();
  };
  fill($("lesions"),
    el("h2", "Lesions, most suspicious first", el("span.steps",
      el("button", { onclick: () => step(-1), title: "Previous lesion (P)", ariaLabel: "Previous lesion" }, "‹"),
      el("button", { onclick: () => step(1), title: "Next lesion (N)", ariaLabel: "Next lesion" }, "›"))),
    el("ol", listed.map(item)),
    listed.length < lesions.length && el("button.quiet.more", { onclick: listAll }, `${lesions.length - listed.length} more`));
  if (focused) $("lesions").querySelector(".selected .lesion")?.focus();
}

function item(lesion) {
  const isSelected = lesion.key === selected;
  const given = lesion.review?.diagnosis;
  const verdict = given === lesion.diagnosis ? "✓ Confirmed" : `You: ${SHORT[given]}`;
  return el(isSelected ? "li.selected" : "li",
    el("button.lesion", { onclick: () => select(lesion) },
      el("span.rank", String(lesion.number ?? "–")),
      el("span.stack",
        named(lesion.diagnosis, SHORT),
        lesion.earlier && el("span.muted", "From an earlier run"),
        given && el("span.verdict", verdict)),
      el("span.figure", lesion.size_mm !== null && length(lesion.size_mm)),
      el("span.figure.muted", area(lesion.area_mm2)),
      el("span.figure.muted", !lesion.earlier && percent(lesion.probability))),
    isSelected && choices(lesion, given));
}

function choices(lesion, given) {
  const button = (diagnosis, text, title) =>
    el("button", {
      ariaPressed: String(diagnosis === given),
      title: diagnosis === given ? "Withdraw this label" : title,
      onclick: once(() => label(lesion, diagnosis === given ? null : diagnosis)),
    }, text);
  const others = DIAGNOSES.filter((name) => name !== lesion.diagnosis);
  return el("div.relabel",
    button(lesion.diagnosis, "Confirm", "Confirm (C)"),
    el("span.muted", "or"),
    others.map((name) => button(name, SHORT[name], "Relabel this lesion")));
}
