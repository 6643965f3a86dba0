// The patch that was clicked: its probabilities, and where the network looked (Grad-CAM).

import { get } from "./api.js";
import { $, el, fill } from "./dom.js";
import * as overlay from "./overlay.js";
import { DIAGNOSES, SHORT, bars, callOf, named, percent } from "./words.js";

let asked = 0;

export const isOpen = () => !$("patch").hidden;

export function close() {
  asked += 1;
  $("patch").hidden = true;
  overlay.update({ patch: null });
}

export function inspect({ id, heatmap }, { x, y }) {
  const size = heatmap.patch_um;
  const [row, column] = [Math.floor(y / size), Math.floor(x / size)];
  const probabilities = heatmap.patches.find(([r, c]) => r === row && c === column)?.slice(2);
  close();
  if (row < 0 || column < 0 || row >= heatmap.rows || column >= heatmap.columns) return;
  overlay.update({ patch: [column * size, row * size, size, size] });
  const heading = el("h2", `Patch of ${Math.round(size)} µm`,
    el("button.quiet.close", { onclick: close, ariaLabel: "Close", title: "Close (Esc)" }, "×"));
  if (probabilities) {
    const call = DIAGNOSES[callOf(probabilities)];
    const cancer = el("p.opinion", `Cancer ${percent(probabilities[2] + probabilities[3])}`, named(call));
    fill($("patch"), heading, cancer, bars(probabilities), attention({ slide: id, row, column }, call));
  } else {
    fill($("patch"), heading, el("p.muted", "The model did not read this patch: it is glass, or was left out as ink, blur, a fold or damage."));
  }
  $("patch").hidden = false;
  $("patch").scrollIntoView({ block: "nearest" });
}

function attention(patch, call) {
  const pictures = el("div.attention");
  const choice = el("select", { ariaLabel: "The diagnosis to explain", onchange: () => load(choice.value) },
    DIAGNOSES.map((name) => el("option", { value: name, selected: name === call }, SHORT[name])));

  async function load(diagnosis) {
    const ticket = ++asked;
    pictures.ariaBusy = "true";
    const content = await get("grad-cam", { ...patch, diagnosis }).then(
      ({ plain, coloured }) => [el("img", { src: plain, alt: "The patch" }), el("img", { src: coloured, alt: "Its Grad-CAM" })],
      (error) => el("p.muted", error.message),
    );
    if (ticket === asked) fill(pictures, content).ariaBusy = "false";
  }

  load(call);
  return [el("label.explain", "Grad-CAM: the evidence for", choice), pictures];
}
