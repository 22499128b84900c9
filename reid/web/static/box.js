// A whole frame, on which the user drags a box around the person.

import { element } from "./page.js";

const SMALLEST_SIDE = 8;

// `chosen` is given "LEFT,TOP,WIDTH,HEIGHT" in the picture's own pixels.
export function boxChooser(src, chosen) {
  const image = element("img", { src, alt: "The frame", draggable: false });
  const outline = element("div", { className: "outline", hidden: true });
  let start = null;

  function boxUpTo(event) {
    const [x, y] = [event.offsetX, event.offsetY];
    return [Math.min(x, start.x), Math.min(y, start.y), Math.abs(x - start.x), Math.abs(y - start.y)];
  }
  image.onpointerdown = (event) => {
    start = { x: event.offsetX, y: event.offsetY };
    image.setPointerCapture(event.pointerId);
  };
  image.onpointermove = (event) => {
    if (!start) return;
    const [left, top, width, height] = boxUpTo(event).map((pixels) => `${pixels}px`);
    Object.assign(outline.style, { left, top, width, height });
    outline.hidden = false;
  };
  image.onpointerup = (event) => {
    if (!start) return;
    const box = boxUpTo(event).map((pixels) => Math.round((pixels * image.naturalWidth) / image.clientWidth));
    start = null;
    if (Math.min(box[2], box[3]) >= SMALLEST_SIDE) chosen(box.join(","));
  };
  const title = element("h2", {}, "This is a whole frame. Drag a box around the person.");
  return [title, element("div", { className: "canvas" }, image, outline)];
}
