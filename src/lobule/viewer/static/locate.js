// What is shown over the stage when the slide itself cannot be.

import { post } from "./api.js";
import { $, el, fill, toast } from "./dom.js";
import { count } from "./words.js";

let showing = null;

export function show(slide, onFound) {
  const { id, moved, unopened, image } = slide ?? {};
  const content = JSON.stringify([id, moved, unopened]);
  if (content === showing) return; // keeps a path that is half typed
  showing = content;
  $("stage-notice").hidden = !moved && !unopened;
  if (moved) fill($("stage-notice"), form(slide, onFound));
  else fill($("stage-notice"), el("h3", image ? "Only the overview can be shown" : "This slide cannot be shown"), el("p", unopened));
}

function form({ id, moved, image }, onFound) {
  const path = el("input", { type: "text", required: true, placeholder: "Its new file or folder", ariaLabel: "The slide's new file or folder" });
  const button = el("button.primary", "Find");
  const failure = el("p.notice.failed", { hidden: true });

  async function find(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      const { others } = await post("locate", { slide: id, path: path.value });
      toast(others ? `Found this slide, and ${count(others)} more by name.` : "Found this slide.");
      onFound();
    } catch (error) {
      fill(failure, error.message).hidden = false;
    }
    button.disabled = false;
  }

  return el("form", { onsubmit: find },
    el("h3", "This slide has moved"),
    el("p", "It is no longer at ", el("code", moved), ".", image && " Until it is found, you see the overview saved with its results."),
    el("div.actions", path, button),
    failure);
}
