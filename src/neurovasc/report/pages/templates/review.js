const COLOURS = { red: "#ff4d1f", blue: "#2b9bff" };
const questions = [...document.querySelectorAll("fieldset")];
const ECHO_MS = 600;
let current = 0;
// The answer that ended the last region, until this region gets its first.
let arrival = null;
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
  if (document.activeElement !== $("reader")) $("reader").value = reader();
  $("finished").hidden = !items.every(isDone);
  for (const question of questions) {
    question.classList.toggle("due", !answer[question.name]);
    for (const button of question.elements) button.setAttribute("aria-pressed", button.value === answer[question.name]);
  }
}

function scrollSlices(to) {
  slice = Math.max(0, Math.min(to, items[current].slices - 1));
  paint();
}

function go(index) {
  current = Math.max(0, Math.min(index, items.length - 1));
  arrival = null;
  picture = Object.assign(new Image(), { onload: paint, src: items[current].scan });
  scrollSlices(items[current].target);
  grading.refresh();
}

// A region that cannot be assessed needs no other answer.
const isDone = ({ answer }) => answer.assessable === "no" || questions.every(({ name }) => answer[name]);
const firstOpen = () => items.findIndex((item) => !isDone(item));
const reader = () => grading.whole.answer.reader ?? "";

// Whether an answer is one too many for the last region, and not the first for this one.
// "No" to the first question can follow itself, but not before the picture has been seen.
function isEcho(question, button) {
  if (arrival?.question !== question) return false;
  return question !== questions[0] || (arrival.button === button && performance.now() - arrival.time < ECHO_MS);
}

function choose(question, button) {
  if (isEcho(question, button)) {
    return tell(`That answer was ignored: this is region ${current + 1} already. Start with the first question, or go back with ←.`);
  }
  const item = items[current];
  const wasDone = isDone(item);
  tell();
  grading.answer(item, { [question.name]: button.value });
  arrival = null;
  if (wasDone || !isDone(item) || current === items.length - 1) return grading.refresh();
  go(current + 1);
  arrival = { question, button, time: performance.now() };
  if (!isInView($("panels"))) $("panels").scrollIntoView();
}

function rowsToSave() {
  if (!reader()) {
    const unnamed = `reader ${Math.random().toString(36).slice(2, 6)}`;
    grading.answer(grading.whole, { reader: prompt("Your name or initials, for the file:")?.trim() || unnamed });
  }
  return items.map((item, i) => ({ review: data.review, region: i + 1, ...item.answer, reader: reader() }));
}

// A file is one reader's work, so it takes the place of all answers, and is never merged with them.
function loadGrades(rows) {
  if (!rows.length || rows.some((row) => row.review !== data.review)) throw new Error("was graded on another page.");
  const names = [...new Set(rows.map((row) => row.reader ?? ""))];
  if (names.length > 1) throw new Error(`holds the grades of ${listed(names)}. Load one reader's file.`);
  const answers = new Map();
  for (const { review, region, reader, ...answer } of rows) {
    const item = items[Number(region) - 1];
    if (!item || answers.has(item)) throw new Error(`has region ${region} twice, or it is not on this page.`);
    for (const { name, elements } of questions.filter(({ name }) => answer[name])) {
      answer[name] = answer[name].toLowerCase();
      if (![...elements].some(({ value }) => value === answer[name])) throw new Error(`has an unknown answer for region ${region}: "${answer[name]}".`);
    }
    answers.set(item, answer);
  }
  const isLost = (item) => Object.entries(item.answer).some(([name, cell]) => cell !== answers.get(item)?.[name]);
  const lost = items.filter((item) => (names[0] === reader() ? isLost(item) : !isEmpty(item.answer)));
  const question = `This page holds ${lost.length} answers by ${reader() || "an unnamed reader"} that the file does not. Replace all with those by ${names[0] || "an unnamed reader"}?`;
  if (lost.length && !grading.mayLose(question, lost)) return tell("Nothing was loaded.");
  for (const item of items) grading.keep(item, answers.get(item) ?? {}, false);
  grading.keep(grading.whole, { reader: names[0] }, false);
  go(firstOpen());
  tell(`Loaded ${items.filter((item) => !isEmpty(item.answer)).length} answers.`);
}

const keys = {
  t: () => scrollSlices(items[current].target),
  ArrowUp: () => scrollSlices(slice + 1),
  ArrowDown: () => scrollSlices(slice - 1),
  ArrowLeft: () => go(current - 1),
  ArrowRight: () => go(current + 1),
};
for (const question of questions) {
  for (const button of question.elements) {
    button.onclick = () => choose(question, button);
    keys[button.dataset.key] = () => {
      if (isInView($("panels"))) return choose(question, button);
      tell("The pictures were out of view, so the key did nothing.");
      $("panels").scrollIntoView();
    };
  }
}
const grading = startGrading({ name: data.review, draw, isDone, keys, rows: rowsToSave, load: loadGrades, restart: () => go(0) });

$("reader").onchange = ({ target }) => {
  const isTaken = reader() && items.some((item) => !isEmpty(item.answer));
  const question = `The answers on this page are by ${reader()}. Put them under the new name? Another reader presses Cancel, saves them, and starts again.`;
  if (!isTaken || confirm(question)) grading.answer(grading.whole, { reader: target.value.trim() });
  target.value = reader();
};
$("back").onclick = keys.ArrowLeft;
$("forward").onclick = keys.ArrowRight;
$("slice").oninput = ({ target }) => scrollSlices(Number(target.value));
$("panels").onwheel = (event) => {
  const before = slice;
  scrollSlices(slice - Math.sign(event.deltaY));
  if (slice !== before) event.preventDefault();
};
go(firstOpen());
