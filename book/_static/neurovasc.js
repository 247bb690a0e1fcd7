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
