const COLOURS = { red: "#ff4d1f", blue: "#2b9bff" };
const questions = [...document.querySelectorAll("fieldset")];
let current = 0;
let slice = 0;
let picture = new Image();

function paint() {
  const { slices, target, shape, red, blue } = items[current];
  const [rows, across] = shape;
  for (const canvas of document.querySelectorAll("canvas")) {
    const pen = canvas.getContext("2d");
    const size = canvas.width;
    pen.reset();
    pen.imageSmoothingQuality = "high";
    if (picture.complete) pen.drawImage(picture, 0, slice * rows, across, rows, 0, 0, size, size);
    const shows = canvas.dataset.shows.split(" ").filter(Boolean);
    for (const colour of shows) {
      const path = new Path2D();
      path.addPath(new Path2D({ red, blue }[colour][slice]), new DOMMatrix().scale(size / across, size / rows));
      pen.strokeStyle = COLOURS[colour];
      pen.lineCap = "square";
      pen.lineWidth = shows.length > 1 && colour === "red" ? 5 : 2.5;
      pen.stroke(path);
    }
    pen.font = "26px sans-serif";
    pen.lineWidth = 4;
    pen.strokeStyle = "black";
    pen.fillStyle = "white";
    for (const [letter, x] of [["R", 8], ["L", size - 24]]) {
      pen.strokeText(letter, x, size / 2);
      pen.fillText(letter, x, size / 2);
    }
  }
  $("slice").max = slices - 1;
  $("slice").value = slice;
  const offset = slice - target;
  $("level").textContent = offset ? `${Math.abs(offset)} ${offset > 0 ? "above" : "below"} the target slice` : "Target slice";
}

function draw() {
  const { answer } = items[current];
  $("place").textContent = `Region ${current + 1} of ${items.length}`;
  for (const question of questions) {
    question.classList.toggle("due", !answer[question.name]);
    for (const button of question.elements) button.ariaPressed = button.value === answer[question.name];
  }
}

function scrollSlices(to) {
  slice = Math.max(0, Math.min(to, items[current].slices - 1));
  paint();
}

function go(index) {
  current = Math.max(0, Math.min(index, items.length - 1));
  picture = Object.assign(new Image(), { onload: paint, src: items[current].scan });
  scrollSlices(items[current].target);
  grading.refresh();
}

// A region that cannot be assessed needs no other answer.
const isDone = ({ answer }) => answer.assessable === "no" || questions.every(({ name }) => answer[name]);

function choose(question, button) {
  const item = items[current];
  const wasDone = isDone(item);
  grading.answer(item, { [question.name]: button.value });
  if (!wasDone && isDone(item)) go(current + 1);
  else grading.refresh();
  if (items.every(isDone)) tell(`Every region has its answers. Save ${file}, and send it back.`);
}

const keys = {
  t: () => scrollSlices(items[current].target),
  ArrowUp: () => scrollSlices(slice + 1),
  ArrowDown: () => scrollSlices(slice - 1),
  ArrowLeft: () => go(current - 1),
  ArrowRight: () => go(current + 1),
};
const choices = {};
for (const question of questions) {
  choices[question.name] = [...question.elements].map((button) => button.value);
  for (const button of question.elements) keys[button.dataset.key] = button.onclick = () => choose(question, button);
}
const grading = startGrading({ draw, isDone, keys, choices });

$("back").onclick = keys.ArrowLeft;
$("forward").onclick = keys.ArrowRight;
$("slice").oninput = ({ target }) => scrollSlices(Number(target.value));
$("panels").onwheel = (event) => {
  event.preventDefault();
  scrollSlices(slice - Math.sign(event.deltaY));
};
go(items.findIndex((item) => !isDone(item)));
