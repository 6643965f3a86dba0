// The strip of a case's slides above the stage.

import { readAddress, slideLink } from "./address.js";
import { $, el, fill } from "./dom.js";
import { thumbnail } from "./worklist-row.js";
import { SHORT, dot, percent } from "./words.js";

const NO_DIAGNOSIS = { waiting: "Not yet diagnosed", failed: "Failed", refused: "Refused", damaged: "Damaged" };
let ids = [];
let drawn = "";

export function show(slide) {
  const members = slide?.case.members ?? [];
  ids = slide?.case.slides ?? [];
  $("case-slides").hidden = members.length < 2;
  if (JSON.stringify(members) !== drawn) fill($("case-slides"), members.length > 1 && members.map(tab));
  drawn = JSON.stringify(members);
  [...$("case-slides").children].forEach((element, index) => {
    element.ariaCurrent = String(members[index].id === slide.id);
    if (members[index].id === slide.id) element.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

/** Go round the case's slides. */
export function step(by) {
  const index = ids.indexOf(readAddress().id);
  if (index >= 0 && ids.length > 1) location.hash = slideLink(ids.at((index + by) % ids.length));
}

function tab({ id, status, diagnosis, p_cancer }) {
  const answer = diagnosis
    ? el("span.named", dot(diagnosis), `Cancer ${percent(p_cancer)} · ${SHORT[diagnosis]}`)
    : el("span.muted", NO_DIAGNOSIS[status]);
  const text = el("span.stack", el("strong", id), answer);
  if (status === "waiting") return el("span", text);
  const pictured = status !== "failed" && status !== "damaged";
  return el("a", { href: slideLink(id), title: "S and W go through the case's slides" }, pictured && thumbnail(id), text);
}
