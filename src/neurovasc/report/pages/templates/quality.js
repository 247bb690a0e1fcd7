// Only one page of cards exists at a time, so a cohort's size costs nothing.
const PAGE = 24;
const OUT_OF_VIEW = "The framed scan was out of view, so the key did nothing. It acts on the scan that has the white frame now.";
const frame = $("report").querySelector("iframe");
let filtered = items;
let current = 0;
let onPage = [];
// Whether the open report has said that it shows the current scan's result.
let reportFits = false;

const currentCard = () => $("cards").children[current % PAGE];
const isDone = (item) => Boolean(item.answer.decision);
const firstOpen = () => filtered.findIndex((item) => !isDone(item));
const judge = (item, fields) => grading.answer(item, { ...fields, result_stamp: item.result });
const setRemoved = (item, numbers) => judge(item, { removed: numbers.join(" ") });

function makeCard(item, index) {
  const card = $("card").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  part("strong").textContent = item.id;
  part(".doubt").textContent = item.doubt;
  part("a").href = `./${item.folder}/report.html`;
  part("img").src = `./${item.folder}/thumbnail.png`;
  part("img").alt = `The mask of ${item.id}, from its folder beside this page`;
  part("img").onclick = () => {
    card.classList.toggle("large");
    card.scrollIntoView({ block: "nearest" });
  };
  part("input").oninput = ({ target }) => {
    if (isEmpty(verdictOf(item.answer))) judge(item, {});
    grading.answer(item, { note: target.value });
    grading.refresh();
  };
  part("a").onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    current = index;
    openReport();
  };
  for (const button of card.querySelectorAll(".verdict button")) button.onclick = () => judge(item, { decision: button.value });
  for (const { lesion, side, volume_mm3 } of item.lesions) {
    const button = part(".lesions").appendChild(document.createElement("button"));
    button.value = lesion;
    button.textContent = `${lesion}: ${side[0].toUpperCase()} ${volume_mm3.toFixed(1)}`;
    button.title = `Remove lesion ${lesion} (${side}, ${volume_mm3.toFixed(1)} mm³), or put it back`;
    button.onclick = () => setRemoved(item, toggled(removedIn(item), lesion));
  }
  const select = () => {
    current = index;
    grading.refresh();
  };
  card.addEventListener("click", select);
  card.addEventListener("focusin", select);
  return card;
}

function drawCard(card, item) {
  const { decision = "", note = "", corrected = item.corrected } = item.answer;
  const part = (selector) => card.querySelector(selector);
  const correction = corrected && `Analyses use a corrected mask, not the one shown: ${corrected}`;
  card.dataset.decision = decision;
  card.setAttribute("aria-current", card === currentCard());
  part(".figures").textContent = item.lesions.length ? describeTotals(item.lesions, removedIn(item)) : item.volume;
  part(".remarks").textContent = [item.notes, correction].filter(Boolean).join(" ");
  part(".remarks").hidden = !part(".remarks").textContent;
  part(".lesions").hidden = !item.lesions.length || Boolean(corrected);
  if (part("input").value !== note) part("input").value = note;
  for (const button of part(".verdict").querySelectorAll("button")) button.setAttribute("aria-pressed", Boolean(decision) && button.value === decision);
  for (const button of part(".lesions").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", removedIn(item).includes(Number(button.value)));
  }
}

function draw() {
  const first = current - (current % PAGE);
  const wanted = filtered.slice(first, first + PAGE);
  if (wanted.length !== onPage.length || wanted.some((item, i) => item !== onPage[i])) {
    onPage = wanted;
    $("cards").replaceChildren(...wanted.map((item, i) => makeCard(item, first + i)));
  }
  onPage.forEach((item, i) => drawCard($("cards").children[i], item));
  $("place").textContent = filtered.length ? `${first + 1}–${first + onPage.length} of ${filtered.length}` : "no scans";
  if (reportFits) $("state").textContent = `${filtered[current].id}: ${filtered[current].answer.decision || "undecided"}`;
}

function go(index) {
  current = Math.max(0, Math.min(index, filtered.length - 1));
  grading.refresh();
  if (!$("report").open) currentCard()?.focus({ preventScroll: true });
  currentCard()?.scrollIntoView({ block: "nearest" });
}

// Whether the scan that a key would act on is in view. If not, the frame goes to one that is.
function isShown() {
  if ($("report").open) return reportFits;
  if (!filtered.length || isInView(currentCard())) return filtered.length > 0;
  const visible = [...$("cards").children].findIndex(isInView);
  tell(OUT_OF_VIEW);
  go(visible < 0 ? current : current - (current % PAGE) + visible);
  return false;
}

function decide(decision, step) {
  if (!isShown()) return;
  if ($("message").textContent === OUT_OF_VIEW) tell();
  const isLast = current === filtered.length - 1;
  judge(filtered[current], { decision });
  go(current + step);
  if ($("report").open && step) isLast ? $("report").close() : openReport();
}

function openReport() {
  reportFits = false;
  $("state").textContent = `${filtered[current].id}: opening its report, from its folder beside this page`;
  if (!$("report").open) $("report").showModal();
  frame.contentWindow.location.replace(currentCard().querySelector("a").href);
  frame.focus();
}

addEventListener("message", ({ source, data: message }) => {
  if (source !== frame.contentWindow || !$("report").open) return;
  const item = filtered[current];
  reportFits = message.stamp === item.result;
  if (message.key === "Escape") return $("report").close();
  if (!reportFits) return ($("state").textContent = `${item.id} has been run again since this page was opened. Reload the page.`);
  if (message.key) return grading.press(message.key.toLowerCase());
  if (message.removed) setRemoved(item, message.removed);
  source.postMessage({ stamp: item.result, removed: removedIn(item) }, "*");
  grading.refresh();
});
$("report").onclose = () => {
  reportFits = false;
  frame.contentWindow.location.replace("about:blank");
  go(current);
};
for (const button of $("report").querySelectorAll("[value]")) button.onclick = () => decide(button.value, 1);

const turn = (pages) => go((Math.floor(current / PAGE) + pages) * PAGE);
// Behind an open report, the frame stays on that report's scan.
const move = (action) => () => $("report").open || action();
const grading = startGrading({
  name: location.pathname,
  draw,
  isDone,
  rows: rowsToSave,
  load: loadDecisions,
  restart: () => showOnly("all"),
  keys: {
    a: () => decide("accept", 1),
    r: () => decide("reject", 1),
    u: () => decide("", 0),
    o: move(() => isShown() && openReport()),
    n: move(() => go(firstOpen())),
    ArrowLeft: move(() => go(current - 1)),
    ArrowRight: move(() => go(current + 1)),
    PageUp: move(() => turn(-1)),
    PageDown: move(() => turn(1)),
  },
});

function showOnly(decision) {
  $("filter").value = decision;
  filtered = items.filter((item) => decision === "all" || decision === (item.answer.decision ?? ""));
  go(0);
}

$("back").onclick = () => turn(-1);
$("forward").onclick = () => turn(1);
$("rest").onclick = () => {
  for (const item of onPage) if (!isDone(item)) judge(item, { decision: "accept" });
  turn(1);
};
$("filter").onchange = ({ target }) => showOnly(target.value);
$("filter").value = "all";
placeOthers();
if (firstOpen() > 0) go(firstOpen());
else grading.refresh();
