// What quality control and the visual review share: answers kept in the browser, saved as a
// table and loaded again, and keys. Each item has a `stamp`, under which the browser keeps its `answer`.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { file, columns, items } = data;
const isEmpty = (answer) => !Object.values(answer).some(Boolean);
const differ = (a, b) => Object.keys({ ...a, ...b }).some((name) => (a[name] || "") !== (b[name] || ""));
const listed = (names) => names.slice(0, 50).join(", ") + (names.length > 50 ? ` and ${names.length - 50} more` : "");

function tell(...lines) {
  $("message").textContent = lines.filter(Boolean).join("\n");
  $("message").hidden = !$("message").textContent;
}

// Whether at least half of an element, or of the window, shows it below the bar.
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  const barEnd = $("top").getBoundingClientRect().bottom;
  const shown = Math.min(bottom, innerHeight) - Math.max(top, barEnd);
  return shown > 0 && shown >= Math.min(bottom - top, innerHeight - barEnd) / 2;
}

// `page` gives its name, draw(), isDone(item), keys, rows() to save, load(rows), and restart().
function startGrading(page) {
  // What belongs to the whole page, such as its reader, is kept as one more item.
  const whole = { stamp: page.name };
  const all = [whole, ...items];
  // One entry for each item, so that two open tabs do not overwrite each other's work.
  const slot = (item) => `neurovasc 2 ${file} ${item.stamp}`;
  const countUnsaved = () => items.filter((item) => item.unsaved).length;
  let stored = true;

  function withStorage(action) {
    try {
      action();
    } catch {
      stored = false;
      tell(`This browser cannot keep your progress. Save ${file} before you close the page.`);
    }
  }

  function recall(item) {
    Object.assign(item, { answer: {}, unsaved: false });
    withStorage(() => Object.assign(item, JSON.parse(localStorage.getItem(slot(item)))));
  }

  function keep(item, answer, unsaved = true) {
    Object.assign(item, { answer, unsaved });
    withStorage(() => {
      if (unsaved || !isEmpty(answer)) localStorage.setItem(slot(item), JSON.stringify({ answer, unsaved }));
      else localStorage.removeItem(slot(item));
    });
  }

  function refresh() {
    const unsaved = countUnsaved();
    $("progress").textContent = `${items.filter(page.isDone).length} of ${items.length} done`;
    $("unsaved").textContent = unsaved ? `${unsaved} not saved` : "";
    $("save").classList.toggle("due", unsaved > 0);
    page.draw();
  }

  // Asks before answers are lost, and says how many of them are in no file.
  function mayLose(question, lost = items) {
    const unsaved = lost.filter((item) => item.unsaved).length;
    const warning = `NOT SAVED: ${unsaved} of these answers are in no file, and would be lost. Cancel and save to keep them.`;
    return confirm(`${question}\n\n${unsaved ? warning : "Files that you saved stay as they are."}`);
  }

  function save() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([writeCsv(page.rows(), columns)], { type: "text/csv" }));
    link.download = file;
    link.click();
    for (const item of all) if (item.unsaved) keep(item, item.answer, false);
    refresh();
  }

  function press(key) {
    ({ s: save, ...page.keys })[key]?.();
  }

  $("save").onclick = save;
  $("open").onclick = () => $("load").click();
  $("load").onchange = async ({ target }) => {
    const [chosen] = target.files;
    try {
      page.load(readCsv(await chosen.arrayBuffer(), data.needed, data.missing));
    } catch (error) {
      tell(`Nothing was loaded. ${chosen.name} ${error.message}`);
    }
    target.value = "";
    refresh();
  };
  $("reset").onclick = () => {
    if (!mayLose("Clear every answer on this page?")) return;
    for (const item of all) keep(item, {}, false);
    tell();
    page.restart();
  };
  addEventListener("storage", ({ key }) => {
    all.filter((item) => key === null || key === slot(item)).forEach(recall);
    refresh();
  });
  addEventListener("beforeunload", (event) => !stored && countUnsaved() && event.preventDefault());
  // The second click of a double click, and Space after a click, would act on what has come since.
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (!button || !event.detail) return;
    button.blur();
    if (event.detail > 1 && !button.matches("#back, #forward")) event.stopPropagation();
  }, { capture: true });
  addEventListener("keydown", (event) => {
    if (event.target.matches("input[type=text], select")) {
      if (event.key === "Escape" || (event.key === "Enter" && event.target.type === "text")) event.target.blur();
      return;
    }
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (!(key === "s" || key in page.keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    // A key that is held down may move, but must not answer for items that nobody has seen.
    if (!event.repeat || key.length > 1) press(key);
  });

  all.forEach(recall);
  const answer = (item, fields) => keep(item, { ...item.answer, ...fields });
  return { whole, refresh, keep, answer, mayLose, press };
}
