// One slide's row in the worklist.

import { slideLink } from "./address.js";
import { url } from "./api.js";
import { el } from "./dom.js";
import { groupBadge, named, percent, statusBadge } from "./words.js";

export function drawRow(row) {
  const about = [row.patient && `Patient ${row.patient}`, row.site].filter(Boolean).join(" · ");
  const nothing = (text = "–") => el("span.muted", row.group === "hidden" ? "Hidden" : text);
  return el("a.row", { href: slideLink(row.id), tabIndex: -1 },
    el("span.thumbnail", row.pictured && thumbnail(row)),
    el("span.stack",
      el("strong.id", { title: row.id }, row.id),
      el("span.about", groupBadge(row.group), about)),
    row.reported ? named(row.reported) : nothing(),
    row.diagnosis
      ? el("span", named(row.diagnosis), el("span.muted.figure", percent(row.probability)))
      : nothing(),
    el("span.status",
      row.status ? statusBadge(row.status) : nothing(),
      el("span.reason", { title: row.reason ?? "" }, row.reason)),
    row.reviewed ? el("span.reviewed", named(row.reviewed)) : el("span.muted", "–"),
  );
}

function thumbnail({ id, stamp }) {
  const src = url("thumbnail", { slide: id, stamp });
  return el("img", { src, alt: "", onerror: (event) => event.target.remove() });
}
