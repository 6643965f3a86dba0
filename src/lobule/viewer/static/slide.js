// The page of one slide: loads its findings and hands them to the parts that show them.

import { readAddress, recordPlace, slideLink } from "./address.js";
import { get } from "./api.js";
import * as caseSlides from "./case-slides.js";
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
import { ANSWERS, count } from "./words.js";
import { neighbours, rowOf } from "./worklist.js";

let id = null;
let slide = null;
let reader;
let startingPlace = null;
let loading = null; // only the latest request may change the page

export function open(nextId, place) {
  if (nextId === id && microscope.place()) return place && microscope.goTo(place);
  close(rowOf(nextId) !== undefined && rowOf(nextId) === rowOf(id));
  [id, startingPlace] = [nextId, place];
  showName(rowOf(id)?.name ?? id);
  $("findings").scrollTop = 0;
  showPosition();
  load();
}

export function close(withinCase = false) {
  id = slide = loading = null;
  microscope.clear();
  if (!withinCase) {
    caseSlides.show(null);
    review.leaveCase();
  }
  showNothing();
}

function showName(name) {
  $("slide-id").textContent = $("slide-id").title = name;
}

/** The worklist has changed, and so this slide, its case or their reviews may have. */
export async function update(state) {
  const isAnotherReader = state.reader !== (reader ?? state.reader);
  reader = state.reader;
  if (id === null) return;
  if (isAnotherReader) {
    // Nothing that the last reader was shown may stay on the screen.
    const current = id;
    close();
    return open(current, null);
  }
  showPosition();
  await loading;
  if (id !== null) load();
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
  if (!changed(...Object.keys(next))) return;
  slide = next;
  showName(slide.case.name);
  caseSlides.show(slide);
  if (changed("image", "fingerprint")) microscope.show(id, slide.image, microscope.place() ?? startingPlace);
  if (changed("stamp", "hidden", "has_nuclei")) showOverlay();
  for (const part of [findings, lesions, review]) part.show(slide);
  locate.show(slide, load);
}

function showOverlay() {
  const { heatmap, image, second_opinion, unread } = slide;
  const extent = image && [image.width * image.mpp, image.height * image.mpp];
  patch.close();
  overlay.update({ heatmap, extent, regions: second_opinion?.boxes ?? [], unread: unread ? overlay.pathOf(unread) : null });
  $("unread-switch").hidden = !unread;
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
  else if (direction === "next") toast("This is the end of the list.");
}

function inspect(point) {
  if (point && slide?.heatmap) patch.inspect(slide, point);
}

const liftOverlay = () => $("overlay").classList.add("lifted");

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
  s: () => caseSlides.step(1),
  w: () => caseSlides.step(-1),
  e: review.switchScope,
  x: () => toggle("unread"),
  h: () => toggle("heatmap"),
  o: () => toggle("outlines"),
  u: () => toggle("nuclei"),
  i: () => inspect(microscope.place()),
  " ": liftOverlay,
  l: copyLink,
  a: review.agree,
  t: () => $("note").focus(),
  Enter: review.save,
  ...Object.fromEntries(ANSWERS.map((name, index) => [index + 1, () => review.choose(name)])),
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

for (const name of ["keyup", "blur", "pointerup", "pointercancel"]) addEventListener(name, () => $("overlay").classList.remove("lifted"));
$("tissue-alone").onpointerdown = $("tissue-alone").onkeydown = liftOverlay;
$("copy-link").onclick = copyLink;
$("previous-slide").onclick = () => step("previous");
$("next-slide").onclick = () => step("next");
microscope.events.addEventListener("picked", ({ detail }) => inspect(detail));
microscope.events.addEventListener("settled", () => recordPlace(id, microscope.place()));
