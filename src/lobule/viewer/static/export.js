// Asks the server to write the reviews as a cohort, and says what it wrote and what it left out.

import { post } from "./api.js";
import { $, complain, el, fill } from "./dom.js";
import { slides } from "./words.js";

export async function exportReviews() {
  $("export").disabled = true;
  await post("export").then(report, complain);
  $("export").disabled = false;
}

function report({ table, exported, left_out }) {
  fill(
    $("export-report"),
    el("h2", `Exported ${slides(exported)}`),
    el("p", "This cohort table has your diagnoses as its labels, and the lesions that you reviewed as its outlines. Lobule's train, calibrate and evaluate commands take it as it is."),
    el("pre", table),
    left_out.length > 0 && [el("h3", "Left out"), el("ul", left_out.map((why) => el("li", why)))],
  );
  $("exported").showModal();
}
