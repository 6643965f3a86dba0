// Building the page. Strings become text nodes, so ids and notes are never read as HTML.

export const $ = (id) => document.getElementById(id);

/** el("p.muted", {title: "…"}, "text", child); false and null children are left out. */
export function el(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** A click handler that ignores the second click of a double click, which would undo the first. */
export const once = (action) => (event) => {
  if (event.detail < 2) action();
};

let toastTimer;

export function toast(message, seconds = 3) {
  $("toast").textContent = message;
  $("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), seconds * 1000);
}

export const complain = (error) => toast(error.message, 10);
