// Deep zoom, spoken to in microns, with its objectives and scale bar.

import { url } from "./api.js";
import { $, el, fill, toast } from "./dom.js";

const { Point, Rect } = OpenSeadragon;
const OBJECTIVES = [2, 5, 10, 20, 40];
const MPP_AT_1X = 10; // the scanners' convention: 20× is 0.5 µm a pixel
const SCALE_BAR_PX = 160;

/** Raises "moved" on every frame, "settled" after a move, and "picked" with a clicked point. */
export const events = new EventTarget();
let viewer;
let image = null;
let unit = 1; // microns in OpenSeadragon's unit of length, the image's width
let warned = false;

function start() {
  viewer = OpenSeadragon({
    element: $("tiles"),
    drawer: "canvas",
    showNavigationControl: false,
    showNavigator: true,
    navigatorPosition: "TOP_RIGHT",
    navigatorWidth: "168px",
    navigatorHeight: "126px",
    navigatorAutoFade: false,
    navigatorOpacity: 1,
    navigatorBackground: "var(--card)",
    navigatorBorderColor: "#b9b4c2",
    navigatorDisplayRegionColor: "#6b2f94",
    keyboardNavEnabled: false,
    gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
    animationTime: matchMedia("(prefers-reduced-motion)").matches ? 0 : 0.4,
    zoomPerScroll: 1.35,
    maxZoomPixelRatio: 4 * devicePixelRatio,
    minZoomImageRatio: 0.6,
    minPixelRatio: 0.7,
    immediateRender: true,
    imageLoaderLimit: 4, // leaves the browser connections for saving a review
    maxTilesPerFrame: 16,
    maxImageCacheCount: 300,
    preserveImageSizeOnResize: true,
  });
  for (const name of ["viewport-change", "after-resize"]) viewer.addHandler(name, moved);
  viewer.addHandler("animation-finish", () => image && events.dispatchEvent(new Event("settled")));
  viewer.addHandler("canvas-click", ({ quick, position }) => {
    if (!quick || !image) return;
    const detail = viewer.viewport.pointFromPixel(position, true).times(unit);
    events.dispatchEvent(new CustomEvent("picked", { detail }));
  });
  viewer.addHandler("tile-load-failed", () => {
    if (!warned) toast("Part of the slide could not be read, and stays blurred or blank.", 8);
    warned = true;
  });
}

export function show(id, nextImage, place) {
  if (!viewer) start();
  clear();
  if (!nextImage) return;
  const { width, height, tile, mpp } = nextImage;
  const tileSource = {
    width, height, tileSize: tile,
    minLevel: Math.min(Math.log2(tile), Math.ceil(Math.log2(Math.max(width, height)))),
    getTileUrl: (level, column, row) => url("tile", { slide: id, level, column, row }),
  };
  viewer.addOnceHandler("open", () => {
    [image, unit] = [nextImage, width * mpp];
    viewer.viewport.resize(new Point($("tiles").clientWidth, $("tiles").clientHeight));
    if (place) goTo(place, true);
    else fit(true);
    viewer.world.getItemAt(0).addHandler("fully-loaded-change", ({ fullyLoaded }) => {
      $("stage").ariaBusy = String(!fullyLoaded);
    });
    drawObjectives();
    $("stage").classList.add("lit");
    moved();
  });
  viewer.open(tileSource);
}

export function clear() {
  image = null;
  warned = false;
  viewer?.removeAllHandlers("open");
  viewer?.close();
  $("stage").classList.remove("lit");
  $("stage").ariaBusy = null;
}

/** What is on the screen now: its top left corner, and screen pixels to the micron. */
export function frame() {
  if (!image) return null;
  const { x, y, width } = viewer.viewport.getBounds(true);
  return { x: x * unit, y: y * unit, zoom: viewer.viewport.getContainerSize().x / (width * unit) };
}

/** The centre and width at which the view will come to rest. */
export function place() {
  if (!image) return null;
  const { x, y } = viewer.viewport.getCenter();
  return { x: x * unit, y: y * unit, width: unit / viewer.viewport.getZoom() };
}

export function goTo({ x, y, width }, immediately = false) {
  const { viewport } = viewer;
  const zoom = Math.max(viewport.getMinZoom(), Math.min(viewport.getMaxZoom(), unit / width));
  const within = (value, limit) => Math.max(0, Math.min(limit, value / unit));
  viewport.zoomTo(zoom, null, immediately);
  viewport.panTo(new Point(within(x, 1), within(y, image.height / image.width)), immediately);
}

/** Bring a box into view with some of its surroundings. */
export function frameBox([x, y, width, height]) {
  if (!image) return;
  const across = 1.3 * Math.max(width, height * viewer.viewport.getAspectRatio(), 300);
  goTo({ x: x + width / 2, y: y + height / 2, width: across });
}

export function fit(immediately = false) {
  if (image) viewer.viewport.fitBounds(new Rect(0, 0, 1, image.height / image.width), immediately);
}

export function zoomBy(factor) {
  if (image) goTo({ ...place(), width: place().width / factor });
}

export function panBy(right, down) {
  const now = place();
  if (now) goTo({ ...now, x: now.x + (right * now.width) / 5, y: now.y + (down * now.width) / 5 });
}

function drawObjectives() {
  const widthAt = (power) => ($("tiles").clientWidth * MPP_AT_1X) / power;
  const objective = (power) =>
    el("button.quiet", { onclick: () => goTo({ ...place(), width: widthAt(power) }) }, `${power}×`);
  const reachable = (power) => {
    const zoom = unit / widthAt(power);
    return zoom >= viewer.viewport.getMinZoom() && zoom <= viewer.viewport.getMaxZoom();
  };
  fill(
    $("objectives"),
    el("output", { id: "power", title: "Magnification" }),
    el("button.quiet", { onclick: () => fit(), title: "The whole slide (0)" }, "Fit"),
    OBJECTIVES.filter(reachable).map(objective),
    el("button.quiet", { onclick: () => zoomBy(0.5), title: "Zoom out (−)", ariaLabel: "Zoom out" }, "−"),
    el("button.quiet", { onclick: () => zoomBy(2), title: "Zoom in (+)", ariaLabel: "Zoom in" }, "+"),
  );
}

function moved() {
  if (!image) return;
  const { zoom } = frame();
  const decade = 10 ** Math.floor(Math.log10(SCALE_BAR_PX / zoom));
  const microns = decade * [5, 2, 1].find((step) => step === 1 || step * decade * zoom <= SCALE_BAR_PX);
  $("scale-bar").style.width = `${microns * zoom}px`;
  $("scale-length").textContent = microns >= 1000 ? `${microns / 1000} mm` : `${microns} µm`;
  if ($("power")) $("power").textContent = `${Number((zoom * MPP_AT_1X).toPrecision(2))}×`;
  events.dispatchEvent(new Event("moved"));
}
