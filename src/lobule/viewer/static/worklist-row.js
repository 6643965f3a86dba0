// One case's row in the worklist.

import { slideLink } from "./address.js";
import { url } from "./api.js";
import { el } from "./dom.js";
import { asReported, counted, groupBadge, named, percent, statusBadge } from "./words.js";

export function drawRow(row) {
  const columns = Object.entries(row.columns);
  const about = [row.slides.length > 1 && counted(row.slides.length, "slide"), ...columns.map(([, cell]) => cell)];
  const legend = columns.map(([header, cell]) => `${header}: ${cell}`).join("\n");
  const nothing = () => el("span.muted", row.group === "hidden" ? "Hidden" : "–");
  return el("a.row", { href: slideLink(row.slide), tabIndex: -1 },
    el("span.thumbnail", row.pictured && thumbnail(row.slide, row.stamp)),
    el("span.stack",
      el("span.title", el("strong.id", { title: row.name }, row.name), groupBadge(row.group)),
      el("span.about", { title: legend }, about.filter(Boolean).join(" · "))),
    row.report ? asReported(row) : nothing(),
    row.diagnosis ? el("span.stack", el("strong", `Cancer ${percent(row.p_cancer)}`), named(row.diagnosis)) : nothing(),
    el("span.status",
      row.status ? statusBadge(row.status) : nothing(),
      el("span.reason", { title: row.reason ?? "" }, row.reason)),
    row.reviewed ? el("span.reviewed", named(row.reviewed)) : el("span.muted", "–"),
  );
}

export function thumbnail(slide, stamp = "") {
  return el("img", { src: url("thumbnail", { slide, stamp }), alt: "", onerror: (event) => event.target.remove() });
}
