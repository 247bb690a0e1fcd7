// Only one page of cards exists at a time, so a cohort's size costs nothing.
const PAGE = 24;
let listed = items;
let current = 0;
let onPage = [];

function makeCard(item, index) {
  const card = $("card").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  part("strong").textContent = item.row.id;
  part("span").textContent = item.text;
  part("a").href = `./${item.folder}/report.html`;
  part("img").src = `./${item.folder}/thumbnail.png`;
  part("img").alt = `The mask of ${item.row.id}, from its folder beside this page`;
  part("input").oninput = ({ target }) => grading.answer(item, { note: target.value });
  card.onclick = ({ target }) => {
    current = index;
    if (target.matches("button")) {
      grading.answer(item, { decision: item.answer.decision === target.value ? "" : target.value });
    }
    grading.refresh();
  };
  return card;
}

function draw() {
  const first = current - (current % PAGE);
  const wanted = listed.slice(first, first + PAGE);
  if (wanted.length !== onPage.length || wanted.some((item, i) => item !== onPage[i])) {
    onPage = wanted;
    $("cards").replaceChildren(...wanted.map((item, i) => makeCard(item, first + i)));
  }
  onPage.forEach(({ answer }, i) => {
    const card = $("cards").children[i];
    card.dataset.decision = answer.decision ?? "";
    card.ariaCurrent = first + i === current;
    card.querySelector("input").value = answer.note ?? "";
    for (const button of card.querySelectorAll("button")) button.ariaPressed = button.value === answer.decision;
  });
  $("place").textContent = listed.length ? `${first + 1}–${first + onPage.length} of ${listed.length}` : "no scans";
}

const currentCard = () => $("cards").children[current % PAGE];

function go(index) {
  current = Math.max(0, Math.min(index, listed.length - 1));
  grading.refresh();
  currentCard()?.scrollIntoView({ block: "nearest" });
}

function decide(decision, step) {
  if (listed.length) grading.answer(listed[current], { decision });
  go(current + step);
}

const turn = (pages) => go((Math.floor(current / PAGE) + pages) * PAGE);
const isDone = (item) => Boolean(item.answer.decision);
const firstOpen = () => listed.findIndex((item) => !isDone(item));
const grading = startGrading({
  draw,
  isDone,
  choices: { decision: ["accept", "reject"] },
  keys: {
    a: () => decide("accept", 1),
    r: () => decide("reject", 1),
    u: () => decide("", 0),
    n: () => go(firstOpen()),
    o: () => currentCard()?.querySelector("a").click(),
    ArrowLeft: () => go(current - 1),
    ArrowRight: () => go(current + 1),
    PageUp: () => turn(-1),
    PageDown: () => turn(1),
  },
});

$("back").onclick = () => turn(-1);
$("forward").onclick = () => turn(1);
$("rest").onclick = () => {
  for (const item of onPage) if (!isDone(item)) grading.answer(item, { decision: "accept" });
  turn(1);
};
$("filter").onchange = ({ target }) => {
  listed = items.filter((item) => target.value === "all" || target.value === (item.answer.decision ?? ""));
  target.blur();
  go(0);
};
$("filter").value = "all";
if (firstOpen() > 0) go(firstOpen());
else grading.refresh();
