import { ask, byId, element } from "./page.js";

let query = null; // Either { files } or { imageId }.
let latest = 0;

const pictureOf = (imageId) => `/api/picture?${new URLSearchParams({ image_id: imageId })}`;

async function describeGallery() {
  const gallery = await ask("/api/gallery");
  if (!gallery) return;
  const size = gallery.images.toLocaleString("en");
  byId("gallery").textContent = `${size} images, embedded by ${gallery.model}. ${gallery.notice}`;
  const listed = new Set([...byId("cameras").options].map((option) => option.value));
  const added = gallery.cameras.filter((camera) => !listed.has(camera));
  byId("cameras").append(...added.map((camera) => new Option(camera, camera)));
  for (const label of document.querySelectorAll(".time")) label.hidden = !gallery.has_times;
}

function searchFor(next) {
  query = next;
  const sources = next.files?.map(URL.createObjectURL) ?? [pictureOf(next.imageId)];
  byId("query").replaceChildren(...sources.map((src) => element("img", { src, alt: "The query" })));
  search();
}

async function search() {
  if (!query) return;
  const filters = [...new FormData(byId("filters"))].filter(([, value]) => value !== "");
  const parameters = new URLSearchParams(filters);
  const body = new FormData();
  if (query.files) query.files.forEach((file) => body.append("image", file));
  else parameters.set("image_id", query.imageId);
  const number = ++latest;
  const answer = await ask(`/api/search?${parameters}`, { method: "POST", body });
  if (number !== latest) return; // A later search has overtaken this one.
  const verdict = answer?.verdict ?? "";
  byId("verdict").textContent = verdict.charAt(0).toUpperCase() + verdict.slice(1);
  byId("meaning").textContent = answer ? `${answer.meaning} Click a result to search for it.` : "";
  byId("results").replaceChildren(...(answer ? byCamera(answer.hits) : []));
  if (answer) describeGallery();
}

// The cameras come in the order of their best hit, and each one's hits in the order of time.
function byCamera(hits) {
  if (!hits.length) return [element("p", {}, "No image passes the filters.")];
  return [...Map.groupBy(hits, (hit) => hit.camera_id)].map(([camera, own]) => {
    own.sort((a, b) => (a.time ?? 0) - (b.time ?? 0) || a.rank - b.rank);
    const title = element("h2", {}, camera === null ? "Unknown camera" : `Camera ${camera}`);
    return element("section", {}, title, element("div", { className: "row" }, ...own.map(card)));
  });
}

function card(hit) {
  const picture = element("img", { src: pictureOf(hit.image_id), alt: hit.image_id });
  const onclick = () => searchFor({ imageId: hit.image_id });
  const lines = [
    `#${hit.rank}, ${hit.distance.toFixed(3)}${hit.match ? ", match" : ""}`,
    hit.person_id ?? (hit.track_id && `track ${hit.track_id.split("/").pop()}`),
    hit.when,
    hit.images > 1 && `${hit.images} images`,
  ];
  return element(
    "figure",
    { className: hit.match ? "match" : "" },
    element("button", { onclick, title: hit.image_id }, picture),
    element("figcaption", {}, ...lines.filter(Boolean).map((line) => element("div", {}, line))),
  );
}

function searchFiles(files) {
  if (files.length) searchFor({ files: [...files] });
}

byId("files").addEventListener("change", (event) => searchFiles(event.target.files));
byId("filters").addEventListener("change", search);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("paste", (event) => searchFiles(event.clipboardData.files));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  searchFiles(event.dataTransfer.files);
});
describeGallery();
