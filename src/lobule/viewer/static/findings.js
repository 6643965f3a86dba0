// The panel's text: the model's answer, the second opinion, and the history of the reviews.

import { $, el, fill } from "./dom.js";
import { set } from "./layers.js";
import { frameBox } from "./microscope.js";
import { SHORT, TITLES, area, asReported, bars, count, groupBadge, named, percent, statusBadge } from "./words.js";

const ARTEFACTS = { ink_mm2: "ink", blur_mm2: "blur", folds_mm2: "folds", damaged_mm2: "damage" };

export function show(slide) {
  const ofSeveral = slide.case.members.length > 1;
  $("case").hidden = slide.hidden || !ofSeveral;
  fill($("case"), !$("case").hidden && caseAnswer(slide.case));
  fill($("answer"), slide.hidden ? hiddenAnswer(slide) : answer(slide, ofSeveral));
  $("second-opinion").hidden = !slide.second_opinion;
  fill($("second-opinion"), slide.second_opinion && secondOpinion(slide.second_opinion));
  $("history").hidden = !slide.history.length;
  fill($("history"), el("h2", "History"), el("ol", slide.history.map(entry)));
}

export function clear(message) {
  fill($("answer"), message && el("p.notice.failed", message));
  $("case").hidden = $("second-opinion").hidden = $("history").hidden = true;
}

function facts(pairs) {
  return el("dl", pairs.filter(([, value]) => value).map(([name, value]) => [el("dt", name), el("dd", value)]));
}

function aboutCase(row) {
  const reported = row.report && el("span.reported", asReported(row), groupBadge(row.group));
  return [["Reported", reported], ...Object.entries(row.columns)];
}

function hiddenAnswer(slide) {
  const whose = slide.case.members.length > 1 ? "the case, or for each of its slides" : "this slide";
  return [
    el("h2", "Blind mode"),
    el("p.headline", "Read the slide first"),
    el("p.muted", `The model's answer and the report appear when you have answered for ${whose}.`),
    slide.seen_before && el("p.notice.review",
      "You have been shown this result before, if only in the worklist, so your answer will not count as blind."),
    facts(aboutCase(slide.case)),
  ];
}

function caseAnswer(row) {
  const { members, diagnosis, p_cancer, group, reason } = row;
  return [
    el("h2", `The case, over its ${members.length} slides`),
    el("p.opinion", diagnosis ? [`Cancer ${percent(p_cancer)}`, named(diagnosis)] : "No diagnosis"),
    group === "incomplete" && el("p.notice.review", reason),
    facts(aboutCase(row)),
  ];
}

function answer({ id, answer, problems, case: row }, ofSeveral) {
  const { diagnosis, p_cancer, status, reason, probabilities, differential = [], quality = {} } = answer;
  const leftOut = Object.entries(ARTEFACTS).filter(([key]) => quality[key] > 0).map(([, name]) => name);
  const others = differential.filter((name) => name !== diagnosis).map((name) => SHORT[name]);
  return [
    el("h2", ofSeveral ? `Slide ${id}` : "The model's answer", statusBadge(status)),
    el("p.headline", diagnosis ? `Probability of cancer ${percent(p_cancer)}` : "No diagnosis"),
    diagnosis && el("p.opinion", named(diagnosis)),
    reason && el(`p.notice.${status}`, reason),
    problems.map((problem) => el("p.notice.failed", problem)),
    diagnosis && bars(probabilities),
    facts([
      ["Not ruled out", others.join(", ")],
      ["Tissue", answer.tissue_mm2 && area(answer.tissue_mm2)],
      ["Unread", answer.unread_mm2 && area(answer.unread_mm2) + (leftOut.length ? ` (${leftOut.join(", ")})` : "")],
      ...(ofSeveral ? [] : aboutCase(row)),
    ]),
  ];
}

function secondOpinion({ status, reason, diagnosis, p_dcis, network_p_dcis, nucleus_count, boxes, drivers = [] }) {
  const visit = (box) => {
    set("nuclei", true);
    frameBox(box);
  };
  const region = (box, index) => el("button", { onclick: () => visit(box) }, `Region ${index + 1}`);
  const driver = ({ description, towards }) =>
    el("li", description, el("span.muted", ` (towards ${SHORT[towards] ?? towards})`));
  return [
    el("h2", "Second opinion, from nuclei", statusBadge(status)),
    diagnosis && el("p.opinion", named(diagnosis)),
    reason && el(`p.notice.${status}`, reason),
    diagnosis && facts([
      ["DCIS, by nuclei", percent(p_dcis)],
      ["DCIS, by the model", network_p_dcis !== null && percent(network_p_dcis)],
      ["Nuclei measured", count(nucleus_count)],
    ]),
    el("div.regions", boxes.map(region)),
    drivers.length > 0 && el("details", el("summary", "What drove it"), el("ul", drivers.map(driver))),
  ];
}

function entry({ time, reader, diagnosis, note, lesion, blind, of_case }) {
  const when = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const said = TITLES[diagnosis] ?? (lesion ? "label withdrawn" : "No diagnosis");
  return el("li",
    el("div", lesion ? `${lesion}: ${said}` : el("strong", of_case ? `The case: ${said}` : said)),
    note && el("div.note", note),
    el("div.muted", [when, reader, blind && "blind"].filter(Boolean).join(" · ")));
}
