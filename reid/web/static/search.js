// The address is the page's only state, so that reload, Back and a copied link all show the same.

import { boxChooser } from "./box.js";
import { ask, byId, element, request, showError } from "./page.js";
import { hitCard, pictureOf, visitRow } from "./results.js";

const fields = byId("filters").elements;
const current = () => new URLSearchParams(location.search);
let latest = 0;
let gallery = {};

function go(change) {
  const address = current();
  change(address);
  history.pushState(null, "", `/?${address}`);
  show();
}

// The filters stay, and all that was said about the last person goes.
function searchFor(name, value) {
  go((address) => {
    for (const old of ["query", "image_id", "track", "box", "accept", "strike"]) address.delete(old);
    address.set(name, value);
  });
}

// `as` is "accept" or "strike", or null to take the mark back.
function mark(track, as) {
  go((address) => {
    for (const old of ["accept", "strike"]) address.delete(old, track);
    if (as) address.append(as, track);
  });
}

async function upload(files) {
  if (!files.length) return;
  const body = new FormData();
  for (const file of files) body.append("image", file);
  byId("files").value = ""; // Otherwise choosing the same file again would be no change.
  const number = ++latest;
  display("busy");
  const kept = await ask("/api/queries", { method: "POST", body });
  if (number !== latest) return;
  if (kept) searchFor("query", kept.query);
  else display(null);
}

function display(wanted) {
  for (const id of ["welcome", "busy", "frame", "answer"]) byId(id).hidden = id !== wanted;
}

async function show() {
  const address = current();
  const number = ++latest;
  showError(null);
  showFilters(address);
  const picture = queryPicture(address);
  byId("query").replaceChildren(picture ? element("img", { src: picture, alt: "The query", onerror: (e) => e.target.remove() }) : "");
  if (!picture && !address.has("track")) return display("welcome");
  display("busy");
  address.set("top", fields.top.value);
  address.set("timeline", "true");
  const answer = await request(`/api/search?${address}`);
  if (number !== latest) return; // A later search has overtaken this one.
  if (answer.needs_box) {
    byId("frame").replaceChildren(...boxChooser(picture, (box) => go((next) => next.set("box", box))));
    return display("frame");
  }
  showError(answer.error);
  if (!answer.error) showAnswer(answer, address);
  display(answer.error ? null : "answer");
  describeGallery();
}

function queryPicture(address) {
  if (address.has("query")) return `/api/queries/${encodeURIComponent(address.get("query"))}`;
  return address.has("image_id") ? pictureOf(address.get("image_id")) : null;
}

function showAnswer(answer, address) {
  const actions = { mark, searchFor, accepted: address.getAll("accept") };
  const shown = new Set(answer.timeline.map((visit) => visit.track));
  byId("verdict").textContent = answer.verdict.charAt(0).toUpperCase() + answer.verdict.slice(1);
  byId("meaning").textContent = answer.meaning;
  byId("timeline").replaceChildren(...answer.timeline.map((visit) => visitRow(visit, actions)));
  byId("results").replaceChildren(...answer.hits.map((hit) => hitCard(hit, shown, actions)));
  const restore = (track) => element("button", { onclick: () => mark(track, null) }, `Restore ${track}`);
  byId("struck").replaceChildren(...address.getAll("strike").map(restore));
  for (const format of ["csv", "html"]) byId(format).href = `/api/search?${address}&format=${format}`;
}

function showFilters(address) {
  fields.camera.value = address.get("camera") ?? "";
  fields.by.value = address.get("by") ?? "image";
  fields.top.value = address.get("top") ?? "20";
  fields.top.value ||= "20";
  for (const end of ["since", "until"]) {
    const [day = "", clock = ""] = (address.get(end) ?? "").split("T");
    fields[gallery.has_dates ? end : `${end}_seconds`].value = day;
    fields[`${end}_clock`].value = clock;
    fields[`${end}_clock`].disabled = !day;
  }
}

function readFilters(address) {
  const values = { camera: fields.camera.value, by: fields.by.value, top: fields.top.value };
  for (const end of ["since", "until"]) {
    const day = fields[end].value;
    const moment = day && [day, fields[`${end}_clock`].value].filter(Boolean).join("T");
    values[end] = gallery.has_dates ? moment : fields[`${end}_seconds`].value;
  }
  for (const [name, value] of Object.entries(values)) {
    if (value) address.set(name, value);
    else address.delete(name);
  }
}

async function describeGallery() {
  const described = await request("/api/gallery");
  if (described.error) return showError(described.error);
  gallery = described;
  const size = gallery.images.toLocaleString("en");
  const zone = gallery.has_dates ? `Times are in ${gallery.timezone}.` : "";
  byId("gallery").textContent = `${size} images, embedded by ${gallery.model}. ${zone} ${gallery.notice}`;
  const listed = new Set([...byId("cameras").options].map((option) => option.value));
  const added = gallery.cameras.filter((camera) => !listed.has(camera));
  byId("cameras").append(...added.map((camera) => new Option(camera, camera)));
  for (const part of document.querySelectorAll(".dates")) part.hidden = !gallery.has_dates;
  for (const part of document.querySelectorAll(".seconds")) part.hidden = gallery.has_dates || !gallery.has_times;
}

byId("files").addEventListener("change", (event) => upload([...event.target.files]));
byId("filters").addEventListener("change", () => go(readFilters));
byId("filters").addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("paste", (event) => upload([...event.clipboardData.files]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  upload([...event.dataTransfer.files]);
});
window.addEventListener("popstate", show);
await describeGallery();
if (gallery.model && !latest) show();
