// How diagnoses, statuses and figures are written.

import { el } from "./dom.js";

export const DIAGNOSES = ["normal", "benign", "dcis", "invasive"];
export const TITLES = {
  normal: "Normal tissue",
  benign: "Benign lesion",
  dcis: "DCIS",
  invasive: "Invasive carcinoma",
  malignant: "Malignant",
};
export const SHORT = { normal: "Normal", benign: "Benign", dcis: "DCIS", invasive: "Invasive" };
const STATUSES = { ok: "OK", review: "Review", refused: "Refused", failed: "Failed", damaged: "Damaged" };

// Why a slide stands where it does in the worklist: on one slide, and on the filter for all.
export const GROUPS = {
  missed: ["Possible missed cancer", "Possible missed cancers"],
  disagreement: ["Disagreement", "Disagreements"],
  review: ["", "Unsure"],
  undiagnosed: ["", "No diagnosis"],
  hidden: ["", "Hidden"],
};

// Rounding must not turn a probability into a certainty.
export function percent(share) {
  if (share >= 0.995) return ">99%";
  return share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;
}

export function area(mm2) {
  if (mm2 > 0 && mm2 < 0.01) return "<0.01 mm²";
  return `${mm2 >= 100 ? Math.round(mm2) : Number(mm2.toPrecision(2))} mm²`;
}
export const count = (number) => number.toLocaleString("en");
export const slides = (number) => `${count(number)} slide${number === 1 ? "" : "s"}`;

export const dot = (diagnosis) => el(`span.dot.${diagnosis}`);
export const named = (diagnosis) => el("span.named", dot(diagnosis), TITLES[diagnosis]);
export const statusBadge = (status) => el(`span.badge.${status}`, STATUSES[status]);
export const groupBadge = (group) => GROUPS[group]?.[0] && el(`span.badge.${group}`, GROUPS[group][0]);

/** A bar for each of the four probabilities. */
export function bars(probabilities) {
  const rows = DIAGNOSES.map((diagnosis, index) => {
    const bar = el(`span.bar.${diagnosis}`);
    bar.style.width = `${probabilities[index] * 100}%`;
    return [el("span", SHORT[diagnosis]), el("span.track", bar), el("span.figure", percent(probabilities[index]))];
  });
  return el("div.bars", rows);
}
