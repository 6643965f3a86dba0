// The address bar names the slide and the place on it, so it is always a link to what is in view.

/** The place is the centre and the width of the view, in microns. */
export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [x, y, width] = ["x", "y", "width"].map((name) => parseFloat(fields.get(name)));
  const placed = [x, y, width].every(Number.isFinite) && width > 0;
  return { id: fields.get("slide"), place: placed ? { x, y, width } : null };
}

export function slideLink(id, place = {}) {
  const rounded = Object.entries(place).map(([name, microns]) => [name, microns.toFixed(1)]);
  return `#${new URLSearchParams([["slide", id], ...rounded])}`;
}

export function recordPlace(id, place) {
  if (readAddress().id === id) history.replaceState(null, "", slideLink(id, place));
}

/** A cookie holds the token by now, so links that are passed on need not. */
export function dropToken() {
  history.replaceState(null, "", location.pathname + location.hash);
}
