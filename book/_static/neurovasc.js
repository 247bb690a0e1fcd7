// Sphinx's search reads its weights from here. Chapters come before the Python objects.
var Scorer = {
  objNameMatch: 11, objPartialMatch: 6, objPrio: {}, objPrioDefault: 0,
  title: 15, partialTitle: 7, term: 5, partialTerm: 2,
  score: ([page, title, , , score]) => {
    // Nobody types a whole name such as segment_icac but for the function.
    if (/^neurovasc\.\w+_\w+$/.test(title) && score === Scorer.objNameMatch) return 200;
    if (page.startsWith("book/api/")) return score / 1000;
    // These explain a word; the other pages mostly use it.
    return /primer|_method/.test(page) ? score + 3 : score;
  },
};

// A book that is opened from disk may not fetch the excerpts of its results.
if (location.protocol === "file:") DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;

// A picture opens at its full size, to be panned where the screen is smaller.
document.addEventListener("DOMContentLoaded", () => {
  const dialog = document.createElement("dialog");
  dialog.className = "nv-enlarged";
  dialog.addEventListener("click", () => dialog.close());
  document.body.append(dialog);

  for (const picture of document.querySelectorAll(".nv-figure-place img, .nv-opener img, figure img")) {
    const button = document.createElement("button");
    Object.assign(button, { className: "nv-enlarge", type: "button", title: "Enlarge" });
    picture.replaceWith(button);
    button.append(picture);
    button.addEventListener("click", () => {
      const close = Object.assign(document.createElement("button"), { textContent: "Close" });
      dialog.replaceChildren(close, picture.cloneNode());
      dialog.showModal();
    });
  }
});

// On a phone, a table of sentences becomes cards, and a table of numbers says when it has more.
document.addEventListener("DOMContentLoaded", () => {
  const LONGEST_VALUE = 30; // letters; a longer cell is a sentence
  const widths = new ResizeObserver((changes) => {
    for (const { target } of changes) target.classList.toggle("nv-scrolls", target.scrollWidth > target.clientWidth + 3);
  });
  for (const table of document.querySelectorAll(".bd-article :is(table.table, table.dataframe)")) {
    widths.observe(table.parentElement);
    if (table.matches(".dataframe")) continue;
    const cells = [...table.querySelectorAll("td:not(:first-child)")];
    if (!cells.some((cell) => cell.textContent.trim().length > LONGEST_VALUE)) continue;
    table.classList.add("nv-cards");
    const names = [...table.querySelectorAll("thead th")].map((name) => name.textContent.trim());
    for (const cell of cells) {
      cell.classList.toggle("nv-empty", !cell.textContent.trim());
      if (names.length > 2) cell.dataset.column = names[cell.cellIndex];
    }
  }
});
