// Asks the server to write the reviews as a cohort, and says what it wrote and what it left out.

import { post } from "./api.js";
import { $, complain, el, fill } from "./dom.js";
import { counted } from "./words.js";

export async function exportReviews() {
  $("export").disabled = true;
  await post("export").then(report, complain);
  $("export").disabled = false;
}

const reasons = (title, list) => list.length > 0 && [el("h3", title), el("ul", list.map((why) => el("li", why)))];

function report({ table, answers, exported, left_out, unlabelled }) {
  fill(
    $("export-report"),
    el("h2", `Exported ${counted(exported, "slide")}`),
    el("p", "This cohort table has your diagnoses as its labels, and the lesions that you reviewed as its outlines. Lobule's train, calibrate and evaluate commands take it as it is."),
    el("pre", table),
    el("p", "This one has every reader's answers and notes, for cases too."),
    el("pre", answers),
    reasons("In the cohort table with no label", unlabelled),
    reasons("Left out of the cohort table", left_out),
  );
  $("exported").showModal();
}
