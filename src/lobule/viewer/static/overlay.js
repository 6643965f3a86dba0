// Draws the model's findings over the slide, on one canvas whose coordinates are microns.

import { $, el } from "./dom.js";
import { INK, colour, events as layerEvents, layers } from "./layers.js";
import { drawNumbers } from "./markers.js";
import { events as microscopeEvents, frame } from "./microscope.js";
import { DIAGNOSES, callOf } from "./words.js";

export const NUCLEI_FROM_ZOOM = 0.35; // screen pixels to the micron; below it, nuclei are specks
const BOLD_FROM_ZOOM = 0.12; // below it, bold outlines would bury the tissue
const EMPTY = { heatmap: null, extent: null, lesions: [], selected: null, regions: [], nuclei: null, unread: null, patch: null };
const STRIPE = 10;

let scene = EMPTY;
let patchColours = null;

/** Change some of what is drawn. */
export function update(changes) {
  scene = { ...scene, ...changes };
  if ("heatmap" in changes) patchColours = null;
  draw();
}

export const clear = () => update(EMPTY);

/** Rings of [x, y] as one path; holes come from the even-odd rule. */
export function pathOf(rings) {
  const path = new Path2D();
  for (const ring of rings) {
    ring.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
    path.closePath();
  }
  return path;
}

/** One pixel a patch, in the colour of its diagnosis and fainter the less likely. */
function colourPatches({ columns, rows, patches }) {
  const canvas = el("canvas", { width: columns, height: rows });
  const pixels = new ImageData(columns, rows);
  const colours = DIAGNOSES.map((name) => colour(name).match(/\w\w/g).map((hex) => parseInt(hex, 16)));
  for (const [row, column, ...probabilities] of patches) {
    const call = callOf(probabilities);
    if (!layers[DIAGNOSES[call]]) continue;
    pixels.data.set([...colours[call], 255 * probabilities[call]], 4 * (row * columns + column));
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

function draw() {
  const canvas = $("overlay");
  const view = frame();
  // Setting the size also clears the canvas and its state.
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (!view) return;
  const context = canvas.getContext("2d");
  const scale = view.zoom * devicePixelRatio;
  context.setTransform(scale, 0, 0, scale, -view.x * scale, -view.y * scale);
  context.lineJoin = "round";
  const pen = (path, style, width, dashes = []) => {
    context.setLineDash(dashes.map((length) => length / view.zoom));
    context.strokeStyle = style;
    context.lineWidth = width / view.zoom;
    context.stroke(path);
  };
  if (layers.heatmap && scene.heatmap) drawHeatmap(context);
  if (layers.unread && scene.unread) drawUnread(context, pen, scale);
  if (layers.outlines) drawLesions(pen, view.zoom);
  if (layers.nuclei) drawNuclei(pen, view.zoom);
  if (scene.patch) drawBox(pen, scene.patch, []);
  if (layers.outlines) drawNumbers(context, view, scene);
}

/** Stripes of one width on the screen, whatever the zoom. */
function drawUnread(context, pen, scale) {
  const tile = el("canvas", { width: STRIPE, height: STRIPE });
  const stripes = tile.getContext("2d");
  stripes.fillStyle = "#ffffff55"; // so that they show on dark ink too
  stripes.fillRect(0, 0, STRIPE, STRIPE);
  stripes.fillStyle = INK;
  stripes.fillRect(0, 0, 1.5, STRIPE);
  const hatching = context.createPattern(tile, "repeat");
  hatching.setTransform(new DOMMatrix().scale(devicePixelRatio / scale).rotate(45));
  context.fillStyle = hatching;
  context.fill(scene.unread, "evenodd");
  pen(scene.unread, INK, 1);
}

function drawHeatmap(context) {
  const { columns, rows, patch_um } = scene.heatmap;
  patchColours ??= colourPatches(scene.heatmap);
  context.save();
  context.clip(boxPath([0, 0, ...scene.extent])); // the last row and column overhang the image
  context.globalAlpha = layers.opacity;
  context.imageSmoothingEnabled = false;
  context.drawImage(patchColours, 0, 0, columns * patch_um, rows * patch_um);
  context.restore();
}

function drawLesions(pen, zoom) {
  const distant = zoom < BOLD_FROM_ZOOM;
  // Neighbours share edges, so the chosen lesion, then the most suspicious, go on top.
  const isSelected = ({ key }) => key === scene.selected;
  for (const lesion of scene.lesions.toReversed().sort((a, b) => isSelected(a) - isSelected(b))) {
    const { path, diagnosis, earlier, reviewed } = lesion;
    const selected = isSelected(lesion);
    if (!selected && !reviewed && !layers[diagnosis]) continue;
    const width = selected ? 3.5 : distant ? 1 : 1.5;
    const dashes = earlier ? [8, 6] : [];
    if (selected || !distant) pen(path, INK, width + (selected ? 3 : 1.2), dashes);
    pen(path, colour(diagnosis), width, dashes);
  }
}

function drawNuclei(pen, zoom) {
  for (const box of scene.regions) drawBox(pen, box, [6, 5]);
  if (scene.nuclei && zoom >= NUCLEI_FROM_ZOOM) pen(scene.nuclei, "#39ff88", Math.min(1.5, zoom + 0.3));
}

function drawBox(pen, box, dashes) {
  pen(boxPath(box), INK, 3.5, dashes);
  pen(boxPath(box), "#fff", 1.5, dashes);
}

function boxPath(box) {
  const path = new Path2D();
  path.rect(...box);
  return path;
}

microscopeEvents.addEventListener("moved", draw);
layerEvents.addEventListener("change", () => update({ heatmap: scene.heatmap }));
