// Fetches the outlines of the nuclei around the view; a slide may have far too many to hold.

import { get } from "./api.js";
import { $, complain } from "./dom.js";
import { events as layerEvents, layers } from "./layers.js";
import { events as microscopeEvents, frame } from "./microscope.js";
import * as overlay from "./overlay.js";

const MARGIN = 0.25; // of the view, on each side

let id = null;
let fetched = null; // the box that has been asked for

export function show(slide) {
  id = slide?.has_nuclei ? slide.id : null;
  fetched = null;
  $("nuclei-switch").hidden = id === null;
  overlay.update({ nuclei: null });
  fetchIfNeeded();
}

async function fetchIfNeeded() {
  const view = frame();
  if (id === null || !view || !layers.nuclei || view.zoom < overlay.NUCLEI_FROM_ZOOM) return;
  const { x, y } = view;
  const [width, height] = [$("tiles").clientWidth / view.zoom, $("tiles").clientHeight / view.zoom];
  if (fetched && covers(fetched, { x, y, width, height })) return;
  const grown = 1 + 2 * MARGIN;
  const box = { x: x - MARGIN * width, y: y - MARGIN * height, width: grown * width, height: grown * height };
  fetched = box;
  const rings = await get("nuclei", { slide: id, ...box }).catch(complain);
  if (rings && fetched === box) overlay.update({ nuclei: overlay.pathOf(rings) });
}

function covers(outer, inner) {
  return (
    outer.x <= inner.x && inner.x + inner.width <= outer.x + outer.width &&
    outer.y <= inner.y && inner.y + inner.height <= outer.y + outer.height
  );
}

microscopeEvents.addEventListener("settled", fetchIfNeeded);
layerEvents.addEventListener("change", fetchIfNeeded);
