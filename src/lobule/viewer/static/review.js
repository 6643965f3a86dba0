// The reader's diagnosis and note. A draft outlives a change of slide and a failed save.

import { post } from "./api.js";
import { $, complain, el, fill, toast } from "./dom.js";
import { DIAGNOSES, SHORT, dot } from "./words.js";

const drafts = new Map();
const saving = new Set();
let slide = null;

const keyOf = ({ id, fingerprint }) => JSON.stringify([id, fingerprint]);
const saved = () => ({ diagnosis: slide.review?.diagnosis ?? null, note: slide.review?.note ?? "" });
const entered = () => ({ diagnosis: $("review").elements.diagnosis.value || null, note: $("note").value });
const same = (one, other) => one.diagnosis === other.diagnosis && one.note === other.note;

/** Store an entry, and have the slide reloaded whatever the outcome. `number` is the last entry's. */
export async function send({ id, fingerprint }, entry) {
  const outcome = await post("review", { slide: id, fingerprint, ...entry }).catch(complain);
  if (outcome?.stored === false) {
    toast("Not saved: this review was changed in another tab. Check the history, then save again to replace it.", 10);
  }
  dispatchEvent(new Event("reviewed"));
  return outcome ?? {};
}

export function show(next) {
  if (slide && !next && drafts.has(keyOf(slide)) && !saving.has(keyOf(slide))) {
    toast(`Your review of ${slide.id} is not saved yet. It waits there as a draft.`, 6);
  }
  slide = next;
  $("review").hidden = !slide?.fingerprint;
  if (!slide) return;
  const draft = drafts.get(keyOf(slide));
  if (draft && same(draft, saved())) drafts.delete(keyOf(slide));
  const { diagnosis, note } = draft ?? saved();
  for (const radio of $("review").elements.diagnosis) radio.checked = radio.value === diagnosis;
  if ($("note").value !== note) $("note").value = note;
  showState();
}

export function choose(diagnosis) {
  if ($("review").hidden) return;
  $("review").elements.diagnosis.value = diagnosis;
  edited();
}

export function agree() {
  if (!slide?.answer?.diagnosis) return;
  choose(slide.answer.diagnosis);
  save();
}

export async function save() {
  const key = slide && keyOf(slide);
  const draft = drafts.get(key);
  if (!draft || saving.has(key)) return;
  saving.add(key);
  const { stored, number } = await send(slide, draft);
  saving.delete(key);
  // Meanwhile the reader may have typed on, or gone to another slide.
  const latest = drafts.get(key);
  if (latest && number) latest.after = number; // told of the last entry, the reader may replace it
  if (stored && latest === draft) drafts.delete(key);
  if (!slide || keyOf(slide) !== key) return;
  if (stored) slide.review = { ...draft, number };
  show(slide);
}

function edited() {
  // `after` stays as it was when the draft began, so a change from another tab is never missed.
  const { after = slide.review?.number ?? 0 } = drafts.get(keyOf(slide)) ?? {};
  if (same(entered(), saved())) drafts.delete(keyOf(slide));
  else drafts.set(keyOf(slide), { ...entered(), after });
  showState();
}

function showState() {
  const draft = drafts.get(keyOf(slide));
  const { diagnosis, note } = saved();
  const modelSays = slide.answer?.diagnosis;
  $("review-state").textContent = draft ? "Not saved" : diagnosis || note ? "✓ Saved" : "";
  $("review-state").className = draft ? "unsaved" : "saved";
  $("save").disabled = !draft;
  $("save").textContent = slide.hidden && entered().diagnosis ? "Save and reveal" : "Save";
  $("agree").hidden = !modelSays || diagnosis === modelSays;
  $("agree").textContent = `Agree: ${SHORT[modelSays]}`;
  $("withdraw").hidden = !diagnosis;
}

const choice = (name, index) =>
  el("label.choice", { title: `Key ${index + 1}` },
    el("input", { type: "radio", name: "diagnosis", value: name }), dot(name), SHORT[name]);

fill($("choices"), DIAGNOSES.map(choice));
$("review").oninput = edited;
$("agree").onclick = agree;
$("review").onsubmit = (event) => {
  event.preventDefault();
  save();
};
$("withdraw").onclick = () => {
  for (const radio of $("review").elements.diagnosis) radio.checked = false;
  edited();
  save();
};
$("note").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("note").blur();
  save();
};
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
