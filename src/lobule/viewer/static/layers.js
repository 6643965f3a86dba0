// The switches for what is drawn over the slide. The browser remembers them.

import { $, el, fill } from "./dom.js";
import { DIAGNOSES, SHORT, dot } from "./words.js";

const STORE = "lobule-layers-1";
const PALETTES = {
  // Mi et al. leave normal tissue uncoloured, so its switch starts off.
  paper: { normal: "#4caf50", benign: "#00ffff", dcis: "#ffff00", invasive: "#ff0000" },
  // From Okabe and Ito's set; the three lesions also differ in lightness.
  safe: { normal: "#999999", benign: "#0072b2", dcis: "#f0e442", invasive: "#d55e00" },
};

export const INK = "#1d1626";
export const events = new EventTarget();
export const layers = {
  heatmap: true, outlines: true, unread: true, nuclei: false, opacity: 0.35, palette: "paper",
  normal: false, benign: true, dcis: true, invasive: true,
  ...JSON.parse(localStorage.getItem(STORE)),
};

export const colour = (diagnosis) => PALETTES[layers.palette][diagnosis];

export function toggle(name) {
  set(name, !layers[name]);
}

export function set(name, value) {
  layers[name] = value;
  localStorage.setItem(STORE, JSON.stringify(layers));
  showSettings();
  events.dispatchEvent(new Event("change"));
}

function showSettings() {
  for (const name of SWITCHES) $(`show-${name}`).checked = layers[name];
  for (const name of DIAGNOSES) document.documentElement.style.setProperty(`--${name}`, colour(name));
  $("opacity").value = layers.opacity;
  $("palette").value = layers.palette;
  $("layers").classList.toggle("off", !layers.heatmap);
}

const SWITCHES = ["heatmap", "outlines", "unread", "nuclei", ...DIAGNOSES];
const classSwitch = (name) =>
  el("label.chip", el("input", { type: "checkbox", id: `show-${name}` }), dot(name), SHORT[name]);

fill($("classes"), DIAGNOSES.map(classSwitch));
for (const name of SWITCHES) $(`show-${name}`).onchange = () => toggle(name);
$("opacity").oninput = () => set("opacity", $("opacity").valueAsNumber);
$("palette").onchange = () => set("palette", $("palette").value);
showSettings();
