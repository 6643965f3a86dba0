// The page of one slide: loads its findings and hands them to the parts that show them.

import { readAddress, recordPlace, slideLink } from "./address.js";
import { get } from "./api.js";
import { $, complain, toast } from "./dom.js";
import * as findings from "./findings.js";
import { toggle } from "./layers.js";
import * as lesions from "./lesions.js";
import * as locate from "./locate.js";
import * as microscope from "./microscope.js";
import * as nuclei from "./nuclei.js";
import * as overlay from "./overlay.js";
import * as patch from "./patch.js";
import * as review from "./review.js";
import { DIAGNOSES, count } from "./words.js";
import { neighbours } from "./worklist.js";

let id = null;
let slide = null;
let startingPlace = null;
let loading = null; // only the latest request may change the page

export function open(nextId, place) {
  if (nextId === id && microscope.place()) return place && microscope.goTo(place);
  close();
  [id, startingPlace] = [nextId, place];
  $("slide-id").textContent = $("slide-id").title = id;
  $("findings").scrollTop = 0;
  showPosition();
  load();
}

export function close() {
  id = slide = loading = null;
  microscope.clear();
  showNothing();
}

/** The worklist has changed: reload if the change may concern this slide. */
export async function update({ rows, last_review }) {
  if (id === null) return;
  showPosition();
  await loading;
  const row = { ...rows.find((each) => each.id === id), last_review };
  const fields = ["stamp", "hidden", "reported", "last_review"];
  if (id !== null && fields.some((name) => row[name] !== slide?.[name])) load();
}

function load() {
  const request = get("slide", { slide: id }).then(
    (next) => loading === request && show(next),
    (error) => loading === request && (slide ? complain(error) : showNothing(error.message)),
  );
  loading = request;
}

function showNothing(message) {
  patch.close();
  findings.clear(message);
  for (const part of [lesions, review, locate, nuclei]) part.show(null);
  overlay.clear();
  $("layers").inert = true;
}

function show(next) {
  const previous = slide;
  const changed = (...fields) => fields.some((name) => JSON.stringify(next[name]) !== JSON.stringify(previous?.[name]));
  slide = next;
  if (changed("image", "fingerprint")) microscope.show(id, slide.image, microscope.place() ?? startingPlace);
  if (changed("stamp", "hidden")) showOverlay();
  for (const part of [findings, lesions, review]) part.show(slide);
  locate.show(slide, load);
}

function showOverlay() {
  const { heatmap, image, second_opinion } = slide;
  const extent = image && [image.width * image.mpp, image.height * image.mpp];
  patch.close();
  overlay.update({ heatmap, extent, regions: second_opinion?.boxes ?? [] });
  nuclei.show(slide);
  $("layers").inert = !heatmap;
}

function showPosition() {
  const { index, total, previous, next } = neighbours(id);
  $("position").textContent = index < 0 ? "" : `${count(index + 1)} of ${count(total)}`;
  $("previous-slide").disabled = previous === undefined;
  $("next-slide").disabled = next === undefined;
}

function step(direction) {
  // The address changes at once and `id` a moment later, which a quick second key would beat.
  const other = neighbours(readAddress().id)[direction];
  if (other !== undefined) location.hash = slideLink(other);
  else if (direction === "next") toast("This is the last slide of the list.");
}

function inspect(point) {
  if (point && slide?.heatmap) patch.inspect(slide, point);
}

function copyLink() {
  recordPlace(id, microscope.place() ?? {});
  navigator.clipboard.writeText(location.href).then(() => toast("Copied a link to this place."), complain);
}

export const keys = {
  n: () => lesions.step(1),
  p: () => lesions.step(-1),
  c: lesions.confirm,
  j: () => step("next"),
  k: () => step("previous"),
  h: () => toggle("heatmap"),
  o: () => toggle("outlines"),
  u: () => toggle("nuclei"),
  i: () => inspect(microscope.place()),
  " ": () => $("overlay").classList.add("lifted"),
  l: copyLink,
  a: review.agree,
  t: () => $("note").focus(),
  Enter: review.save,
  ...Object.fromEntries(DIAGNOSES.map((name, index) => [index + 1, () => review.choose(name)])),
  "+": () => microscope.zoomBy(2),
  "=": () => microscope.zoomBy(2),
  "-": () => microscope.zoomBy(0.5),
  0: () => microscope.fit(),
  ArrowLeft: () => microscope.panBy(-1, 0),
  ArrowRight: () => microscope.panBy(1, 0),
  ArrowUp: () => microscope.panBy(0, -1),
  ArrowDown: () => microscope.panBy(0, 1),
  Escape: () => (patch.isOpen() ? patch.close() : (location.hash = "")),
};

for (const name of ["keyup", "blur"]) addEventListener(name, () => $("overlay").classList.remove("lifted"));
$("previous-slide").onclick = () => step("previous");
$("next-slide").onclick = () => step("next");
microscope.events.addEventListener("picked", ({ detail }) => inspect(detail));
microscope.events.addEventListener("settled", () => recordPlace(id, microscope.place()));
