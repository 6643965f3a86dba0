// The lesions' numbers on the slide. They are those of the report and of QuPath.

import { $ } from "./dom.js";
import { INK, layers } from "./layers.js";

const MOST_NUMBERED = 8;
const MARKER_RADIUS = 10;
const MARKER_GAP = 7;
const SMALL_LESION = 6; // in a marker's radii

/** Each number stands just outside its lesion, on a stalk, and yields to a more suspicious one. */
export function drawNumbers(context, { x, y, zoom }, { lesions, selected }) {
  const reach = MARKER_RADIUS + MARKER_GAP;
  const placed = [];
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.setLineDash([]);
  Object.assign(context, { font: "bold 12px sans-serif", textAlign: "center", textBaseline: "middle", lineWidth: 1.5 });
  const pieces = lesions.filter(({ diagnosis }) => layers[diagnosis]).flatMap(({ boxes }) => boxes);
  const hidesLesion = ([left, top]) => {
    const centre = [x + left / zoom, y + top / zoom];
    return pieces.some((box) => isCovered(box, centre, MARKER_RADIUS / zoom));
  };
  for (const { key, number, diagnosis, edges } of lesions) {
    const wanted = key === selected || (number <= MOST_NUMBERED && layers[diagnosis]);
    if (!number || !wanted) continue;
    const places = edges.map(({ point, outwards: [right, down] }) => {
      const foot = [(point[0] - x) * zoom, (point[1] - y) * zoom];
      return { foot, centre: [foot[0] + right * reach, foot[1] + down * reach] };
    });
    const free = places.filter(({ centre }) => isOnStage(centre) && !isUnderMap(centre) && placed.every((other) => distance(centre, other) > 2 * MARKER_RADIUS));
    // A small neighbour may lie at every place. Then only the chosen lesion keeps its number.
    const place = free.find(({ centre }) => !hidesLesion(centre)) ?? (key === selected && free[0]);
    if (!place) continue;
    placed.push(place.centre);
    drawMarker(context, place, String(number));
  }
}

const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

/** Whether a disc would cover a good part of a lesion. On a large one, it hides next to nothing. */
function isCovered([left, top, width, height], [x, y], radius) {
  const nearest = [Math.min(Math.max(x, left), left + width), Math.min(Math.max(y, top), top + height)];
  return Math.max(width, height) < SMALL_LESION * radius && distance(nearest, [x, y]) < radius;
}

function isOnStage([left, top]) {
  const { clientWidth, clientHeight } = $("overlay");
  return Math.min(left, top, clientWidth - left, clientHeight - top) >= MARKER_RADIUS;
}

function isUnderMap([left, top]) {
  const map = document.querySelector(".navigator")?.getBoundingClientRect();
  const stage = $("overlay").getBoundingClientRect();
  return map && stage.left + left + MARKER_RADIUS > map.left && stage.top + top - MARKER_RADIUS < map.bottom;
}

function drawMarker(context, { foot, centre }, text) {
  context.strokeStyle = context.fillStyle = INK;
  context.stroke(new Path2D(`M${foot} L${centre}`));
  context.beginPath();
  context.arc(...centre, MARKER_RADIUS, 0, 2 * Math.PI);
  context.fill();
  context.strokeStyle = context.fillStyle = "#fff";
  context.stroke();
  context.fillText(text, centre[0], centre[1] + 0.5);
}

export function boxOf(ring) {
  const [top, left, right, bottom] = extremesOf(ring).map(({ point }) => point);
  return [left[0], top[1], right[0] - left[0], bottom[1] - top[1]];
}

/** Where a number may stand: a lesion may be in pieces, and it goes by the largest. */
export function edgesOf(rings) {
  const size = (ring) => boxOf(ring)[2] * boxOf(ring)[3];
  return extremesOf(rings.reduce((largest, ring) => (size(ring) > size(largest) ? ring : largest), []));
}

/** The top, left, right and bottom points, each with the way that leads out. */
function extremesOf(points) {
  return [[0, -1], [-1, 0], [1, 0], [0, 1]].map((outwards) => {
    const along = ([x, y]) => x * outwards[0] + y * outwards[1];
    return { outwards, point: points.reduce((far, point) => (along(point) > along(far) ? point : far), points[0] ?? [0, 0]) };
  });
}
