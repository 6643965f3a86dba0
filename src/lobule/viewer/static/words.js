// How diagnoses, statuses and figures are written.

import { el } from "./dom.js";

export const DIAGNOSES = ["normal", "benign", "dcis", "invasive"];
export const TITLES = {
  normal: "Normal tissue",
  benign: "Benign lesion",
  dcis: "DCIS",
  invasive: "Invasive carcinoma",
  malignant: "Malignant",
  b3: "B3",
  b4: "B4",
  more_work: "Needs more work",
};
export const ANSWERS = [...DIAGNOSES, "b3", "more_work"];
export const SHORT = { ...TITLES, normal: "Normal", benign: "Benign", invasive: "Invasive" };
const STATUSES = { ok: "OK", review: "Review", refused: "Refused", failed: "Failed", damaged: "Damaged" };

// Why a case stands where it does in the worklist: on one case, and on the filter for all.
export const GROUPS = {
  possible_missed_cancer: ["Possible missed cancer", "Possible missed cancers"],
  possible_missed_invasion: ["Possible missed invasion", "Possible missed invasions"],
  cancer_not_seen: ["Cancer not seen", "Cancers not seen"],
  incomplete: ["Incomplete", "Incomplete"],
  unknown_report: ["Unknown report", "Unknown reports"],
  review: ["", "Unsure"],
  hidden: ["", "Hidden"],
};

/** The index of a patch's diagnosis: cancer or not first, as Python's `calls_of` decides. */
export function callOf([normal, benign, dcis, invasive]) {
  if (dcis + invasive > normal + benign) return invasive > dcis ? 3 : 2;
  return benign > normal ? 1 : 0;
}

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
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const length = (mm) => (mm < 0.05 ? "<0.1 mm" : `${mm.toFixed(1)} mm`);

export const dot = (diagnosis) => el(`span.dot.${diagnosis}`);
export const named = (diagnosis, titles = TITLES) => el("span.named", dot(diagnosis), titles[diagnosis]);
/** A report in its own words, with the colour of what they were taken to mean. */
export const asReported = ({ report, reported }) =>
  el("span.named", { title: reported ? `${report}\nTaken as: ${TITLES[reported]}` : report },
    reported && dot(reported), el("span.words", report));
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
