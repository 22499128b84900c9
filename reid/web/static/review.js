import { ask, byId, element } from "./page.js";

const KEYS = { s: "same", d: "different", u: "unsure", z: "undo" };
const QUESTIONS = {
  likely: "Are these the same person?",
  doubtful: "Are these the same person?",
  twins: "Are these two ids one person?",
  stray: "Does the single image show the other person, and not the one it is labelled as?",
};
const kinds = [...byId("kinds").children];
let kind = null;
let state = null;

// The buttons stay off until the next pair is there, so that no key answers a pair unseen.
function enable(on) {
  for (const id of ["same", "different", "unsure"]) byId(id).disabled = !(on && state?.question);
  byId("undo").disabled = !(on && state?.last);
}

async function show() {
  enable(false);
  state = await ask(`/api/review?kind=${kind ?? "doubtful"}`);
  if (!state) return;
  if (kind === null) {
    kind = kinds.find((button) => state.open[button.value])?.value ?? "doubtful";
    if (kind !== "doubtful") return show();
  }
  for (const button of kinds) {
    button.ariaPressed = button.value === kind;
    button.lastElementChild.textContent = `(${state.open[button.value]})`;
  }
  const { gate = 0, test = 0 } = state.people;
  const gone = state.unplaced ? `, ${state.unplaced} of them on images that are gone` : "";
  byId("progress").textContent = `${state.decided} decided${gone}. ${gate} gate people and ${test} test people.`;
  const { question } = state;
  byId("question").textContent = question ? QUESTIONS[question.kind] : "Nothing of this kind is left.";
  byId("sides").replaceChildren(...(question?.sides ?? []).map(side));
  await Promise.allSettled([...byId("sides").querySelectorAll("img")].map((img) => img.decode()));
  enable(true);
}

function side({ name, images, pictures }) {
  const figures = pictures.map(({ image, camera, time }) =>
    element(
      "figure",
      {},
      element("img", { src: `/api/review/picture?image=${image}`, alt: name }),
      element("figcaption", {}, [camera && `camera ${camera}`, time].filter(Boolean).join(", ")),
    ),
  );
  const title = element("h2", {}, `${name} (${images} ${images === 1 ? "image" : "images"})`);
  return element("section", {}, title, element("div", { className: "row" }, ...figures));
}

async function send(path, options) {
  enable(false);
  if (await ask(path, options)) await show();
  else enable(true);
}

for (const verdict of ["same", "different", "unsure"]) {
  byId(verdict).addEventListener("click", () => {
    const { first, second, alone } = state.question;
    const body = JSON.stringify({ verdict, first, second, alone });
    send("/api/review/decisions", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  });
}
byId("undo").addEventListener("click", () => send(`/api/review/decisions/${state.last}`, { method: "DELETE" }));
for (const button of kinds) {
  button.addEventListener("click", () => {
    kind = button.value;
    show();
  });
}
document.addEventListener("keydown", (event) => {
  const id = KEYS[event.key.toLowerCase()];
  const plain = !(event.repeat || event.altKey || ((event.ctrlKey || event.metaKey) && id !== "undo"));
  if (id && plain) byId(id).click();
});
show();
