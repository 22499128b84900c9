// One track of the timeline, and one of the nearest images.

import { element } from "./page.js";

export const pictureOf = (imageId) => `/api/picture?${new URLSearchParams({ image_id: imageId })}`;

const line = (text, className = "") => text && element("div", { className }, text);

function picture(imageId, searchFor) {
  const onclick = () => searchFor("image_id", imageId);
  const image = element("img", { src: pictureOf(imageId), alt: imageId });
  return element("button", { onclick, title: imageId, className: "picture" }, image);
}

export function visitRow(visit, { mark, searchFor, accepted }) {
  const { entry, exit, camera, recording, offset, person, distance, why } = visit.shown;
  const button = (text, as) => element("button", { onclick: () => mark(visit.track, as) }, text);
  let buttons = [button("Accept", "accept"), button("Strike out", "strike")];
  if (visit.basis === "accepted") buttons = accepted.includes(visit.track) ? [button("Take back", null)] : [];
  const words = element(
    "div",
    {},
    element("b", {}, camera ? `Camera ${camera}` : "Unknown camera"),
    element("span", { className: "badge" }, why),
    line(exit === entry ? entry : `${entry} to ${exit}`),
    line(recording && `Watch ${recording}${offset && ` at ${offset}`}`),
    line([`Track ${visit.track}`, person && `person ${person}`, `distance ${distance}`].filter(Boolean).join(", "), "quiet"),
  );
  const row = element("li", { className: visit.basis }, picture(visit.image_id, searchFor), words, element("div", { className: "row" }, ...buttons));
  row.dataset.track = visit.track;
  return row;
}

export function hitCard(hit, inTimeline, { mark, searchFor }) {
  const track = hit.track_id === null ? hit.image_id : [hit.camera_id, hit.track_id].filter(Boolean).join("/");
  const caption = element(
    "figcaption",
    {},
    line(`#${hit.rank}, ${hit.distance.toFixed(3)}${hit.match ? ", match" : ""}`),
    line(hit.camera_id && `camera ${hit.camera_id}`, "camera"),
    line(hit.person_id),
    line(hit.when),
    line(hit.images > 1 && `${hit.images} images`),
  );
  const accept = !inTimeline.has(track) && element("button", { onclick: () => mark(track, "accept") }, "Accept");
  return element("figure", { className: hit.match ? "match" : "" }, picture(hit.image_id, searchFor), caption, accept);
}
