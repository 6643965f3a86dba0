// The reader's diagnosis and note, for a slide or its case. A draft outlives a change of slide and a failed save.

import { post } from "./api.js";
import { $, complain, el, fill, once, toast } from "./dom.js";
import { ANSWERS, SHORT, dot } from "./words.js";

const drafts = new Map();
const saving = new Set();
let slide = null;
let forCase = true; // where there is the choice
let touched = new Map(); // the names of the subjects met in this case, by their drafts' keys

/** What the form answers for. Its key holds the reader, so a draft never passes to another. */
function subject() {
  const of_case = slide.case.answerable && (forCase || !slide.fingerprint);
  const owner = of_case ? slide.case : slide;
  const name = of_case ? owner.name : owner.id;
  return {
    of_case, owner, name,
    key: JSON.stringify([slide.reader_key, of_case, name, of_case ? "" : owner.fingerprint]),
    modelSays: (of_case ? owner : owner.answer)?.diagnosis,
  };
}

function saved() {
  const { review } = subject().owner;
  return { diagnosis: review?.diagnosis ?? null, note: review?.note ?? "" };
}

const entered = () => ({ diagnosis: $("review").elements.diagnosis.value || null, note: $("note").value });
const same = (one, other) => one.diagnosis === other.diagnosis && one.note === other.note;

/** Store an entry, and have the slide reloaded whatever the outcome. `number` is the last entry's. */
export async function send({ id, reader }, entry) {
  const outcome = await post("review", { slide: id, reader, ...entry }).catch(complain);
  if (outcome?.stored === false) {
    toast("Not saved: this review was changed in another tab. Check the history, then save again to replace it.", 10);
  }
  dispatchEvent(new Event("reviewed"));
  return outcome ?? {};
}

export function show(next) {
  slide = next;
  $("review").hidden = !(slide?.fingerprint || slide?.case.answerable);
  if (!slide) return;
  const { key, name } = subject();
  const draft = drafts.get(key);
  touched.set(key, name);
  if (draft && same(draft, saved())) drafts.delete(key);
  const { diagnosis, note } = draft ?? saved();
  for (const radio of $("review").elements.diagnosis) radio.checked = radio.value === diagnosis;
  if ($("note").value !== note) $("note").value = note;
  showState();
}

export function leaveCase() {
  const unsaved = [...touched].find(([key]) => drafts.has(key) && !saving.has(key));
  if (unsaved) toast(`Your review of ${unsaved[1]} is not saved yet. It waits there as a draft.`, 6);
  touched = new Map();
}

export function switchScope() {
  setScope(!forCase);
}

function setScope(toCase) {
  forCase = toCase;
  show(slide);
}

export function choose(diagnosis) {
  if ($("review").hidden) return;
  $("review").elements.diagnosis.value = diagnosis;
  edited();
}

export function agree() {
  if (!slide || !subject().modelSays) return;
  choose(subject().modelSays);
  save();
}

export async function save() {
  if (!slide) return;
  const { key, owner, of_case } = subject();
  const draft = drafts.get(key);
  if (!draft || saving.has(key)) return;
  saving.add(key);
  const { stored, number } = await send(slide, { ...draft, of_case, fingerprint: owner.fingerprint });
  saving.delete(key);
  // Meanwhile the reader may have typed on, or gone to another slide.
  const latest = drafts.get(key);
  if (latest && number) latest.after = number; // told of the last entry, the reader may replace it
  if (stored && latest === draft) drafts.delete(key);
  if (!slide || subject().key !== key) return;
  if (stored) subject().owner.review = { ...draft, number };
  show(slide);
}

function edited() {
  const { key, owner } = subject();
  // `after` stays as it was when the draft began, so a change from another tab is never missed.
  const { after = owner.review?.number ?? 0 } = drafts.get(key) ?? {};
  if (same(entered(), saved())) drafts.delete(key);
  else drafts.set(key, { ...entered(), after });
  showState();
}

function showState() {
  const { key, of_case, modelSays } = subject();
  const draft = drafts.get(key);
  const { diagnosis, note } = saved();
  const reveals = slide.hidden && entered().diagnosis && (of_case || !slide.case.answerable);
  $("scopes").hidden = !slide.case.answerable || !slide.fingerprint;
  $("for-case").ariaPressed = String(of_case);
  $("for-slide").ariaPressed = String(!of_case);
  $("review-state").textContent = draft ? "Not saved" : diagnosis || note ? "✓ Saved" : "";
  $("review-state").className = draft ? "unsaved" : "saved";
  $("save").disabled = !draft;
  $("save").textContent = reveals ? "Save and reveal" : "Save";
  // Agree stays in its place once it is used, so that Withdraw never moves under the pointer.
  $("agree").hidden = !modelSays;
  $("agree").disabled = !draft && diagnosis === modelSays;
  $("agree").textContent = `Agree: ${SHORT[modelSays]}`;
  $("withdraw").hidden = !diagnosis;
}

const choice = (name, index) =>
  el("label.choice", { title: `Key ${index + 1}` },
    el("input", { type: "radio", name: "diagnosis", value: name }), dot(name), SHORT[name]);

fill($("choices"), ANSWERS.map(choice));
$("review").oninput = edited;
$("agree").onclick = agree;
$("for-case").onclick = () => setScope(true);
$("for-slide").onclick = () => setScope(false);
$("review").onsubmit = (event) => {
  event.preventDefault();
  save();
};
$("withdraw").onclick = once(() => {
  for (const radio of $("review").elements.diagnosis) radio.checked = false;
  edited();
  save();
});
$("note").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("note").blur();
  save();
};
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
