import { ask, byId, element } from "./page.js";

const KEYS = { s: "same", d: "different", n: "neither", u: "unsure", z: "undo" };
const CHOICES = ["same", "different", "neither", "unsure"];
const QUESTIONS = {
  likely: "Are these the same person?",
  doubtful: "Are these the same person?",
  twins: "Are these two ids one person?",
  stray: "Whom does the single image show?",
};
const kinds = [...byId("kinds").children];
const pictureOf = (image) => `/api/review/picture?image=${image}`;
let kind = null;
let state = null;

// The buttons stay off until the next pair is there, so that no key answers a pair unseen.
function enable(on) {
  for (const id of CHOICES) byId(id).disabled = !(on && state?.question) || byId(id).hidden;
  byId("undo").disabled = !(on && state?.last);
  byId("sides").ariaBusy = !on;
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
  showProgress();
  showQuestion(state.question);
  byId("own").replaceChildren(...state.own.map(ownDecision));
  await Promise.allSettled([...byId("sides").querySelectorAll("img")].map((img) => img.decode()));
  enable(true);
}

function showProgress() {
  const { gate = 0, test = 0 } = state.people;
  const gone = state.unplaced ? `, ${state.unplaced} of them on images that are gone` : "";
  const conflicts = state.conflicts ? `, ${state.conflicts} in conflict` : "";
  byId("progress").textContent = `${state.decided} decided${gone}${conflicts}. ${gate} gate people and ${test} test people.`;
}

function showQuestion(question) {
  byId("question").textContent = question ? QUESTIONS[question.kind] : "Nothing of this kind is left.";
  const [first, second, labelled] = question?.sides ?? [];
  const alone = Boolean(question?.alone);
  byId("same").firstChild.textContent = alone ? second.name : "Same";
  byId("different").firstChild.textContent = alone ? `${first.name}, as labelled` : "Different";
  byId("neither").hidden = !alone;
  const sides = alone ? [{ ...first, name: "The single image" }, second, labelled] : [first, second];
  byId("sides").replaceChildren(...sides.filter(Boolean).map(side));
}

function side({ name, images, pictures }) {
  const figures = pictures.map(({ image, camera, time }) =>
    element(
      "figure",
      {},
      element("img", { src: pictureOf(image), alt: name }),
      element("figcaption", {}, [camera && `camera ${camera}`, time].filter(Boolean).join(", ")),
    ),
  );
  const title = element("h2", {}, `${name} (${images} ${images === 1 ? "image" : "images"})`);
  return element("section", {}, title, element("div", { className: "row" }, ...figures));
}

function ownDecision(decision) {
  const { choice, images, when, conflict } = decision;
  const words = element("div", {}, element("b", {}, choice), element("div", { className: "quiet" }, when));
  return element(
    "li",
    {},
    ...images.map((image) => element("img", { src: pictureOf(image), alt: "" })),
    words,
    element("button", { onclick: () => undo(decision) }, "Undo"),
    conflict && element("p", { className: "conflict" }, conflict),
  );
}

async function send(path, options, done = "") {
  enable(false);
  if (!(await ask(path, options))) return enable(true);
  byId("undone").textContent = done;
  await show();
}

function undo({ id, choice, when }) {
  send(`/api/review/decisions/${id}`, { method: "DELETE" }, `Undone: your "${choice}" of ${when}.`);
}

for (const choice of CHOICES) {
  byId(choice).addEventListener("click", () => {
    const { first, second, alone } = state.question;
    const body = JSON.stringify({ choice, first, second, alone });
    send("/api/review/decisions", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  });
}
byId("undo").addEventListener("click", () => undo(state.own[0]));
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
