// Starts the page, chooses between the worklist and a slide, and keeps both up to date.

import { dropToken, readAddress } from "./address.js";
import { get, post } from "./api.js";
import { $, complain } from "./dom.js";
import { exportReviews } from "./export.js";
import { listenForKeys } from "./keys.js";
import * as slide from "./slide.js";
import * as worklist from "./worklist.js";

const POLL_MS = 1500;
let version = "";
let asked = 0;
let timer;

async function refresh() {
  const ticket = ++asked;
  let wait = POLL_MS;
  clearTimeout(timer);
  try {
    const state = await get("worklist", { since: version });
    if (ticket !== asked) return;
    if (state.version !== version) show(state);
    if (state.loading) wait = 0;
    $("trouble").hidden = true;
  } catch (error) {
    if (ticket !== asked) return;
    $("trouble").textContent = error.message;
    $("trouble").hidden = false;
  }
  timer = setTimeout(refresh, wait);
}

function show(state) {
  version = state.version;
  $("folder").textContent = state.folder;
  $("reader").textContent = state.reader && `Reader: ${state.reader}`;
  $("blind").checked = state.blind;
  $("blind").disabled = state.locked;
  worklist.update(state);
  slide.update(state);
}

function route() {
  const { id, place } = readAddress();
  const onSlide = id !== null;
  $("slide").hidden = $("stepper").hidden = !onSlide;
  $("worklist").hidden = $("folder").hidden = onSlide;
  document.title = onSlide ? `${id} · Lobule` : "Worklist · Lobule";
  if (onSlide) {
    worklist.leave(id);
    slide.open(id, place);
  } else {
    slide.close();
    worklist.open();
  }
}

$("blind").onchange = async () => {
  await post("blind", { on: $("blind").checked }).catch(complain);
  version = "";
  refresh();
};
$("export").onclick = exportReviews;
addEventListener("hashchange", route);
addEventListener("reviewed", refresh);
listenForKeys(() => ($("slide").hidden ? worklist.keys : slide.keys));
dropToken();
route();
refresh();
