// Sends key presses to the page in view, unless the focused control has its own use for them.

import { $ } from "./dom.js";

const CLICKED = "button, a, summary, [type=checkbox], [type=radio], [type=range]";

function belongsToControl({ key, target }) {
  if (target.matches("textarea, input[type=search], input[type=text]")) return true;
  if (target.matches("select, input[type=range], input[type=radio]") && key.startsWith("Arrow")) return true;
  if (key === " ") return target.matches("button, input, select, summary");
  return key === "Enter" && target.matches("button, a, select, summary");
}

/** `keysInUse` returns an object from each key's name to its action. */
export function listenForKeys(keysInUse) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (belongsToControl(event)) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const keys = { "?": () => $("keys").showModal(), ...keysInUse() };
    const action = keys[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
  // A control used with the mouse lets go of the focus, so that Enter and the arrows keep their jobs.
  const letGo = () => document.activeElement.matches(CLICKED) && document.activeElement.blur();
  document.addEventListener("pointerup", () => setTimeout(letGo));
  // A list stays focused while the keyboard goes through its options.
  let byMouse = false;
  for (const name of ["pointerdown", "keydown"]) document.addEventListener(name, () => (byMouse = name !== "keydown"));
  document.addEventListener("change", ({ target }) => byMouse && target.matches("select") && target.blur());
  $("show-keys").onclick = () => $("keys").showModal();
}
