// What quality control and the visual review share: answers kept in the browser, saved as a
// table and loaded again, and keys. Each item has a `stamp`, and the `row` that names it in the table.
const $ = (id) => document.getElementById(id);
const { file, columns, items } = JSON.parse($("data").textContent);

function tell(text) {
  $("message").textContent = text;
  $("message").hidden = !text;
}

function startGrading({ draw, isDone, keys, choices }) {
  // One entry for each item, so that two open tabs do not overwrite each other's work.
  const slot = (item) => `neurovasc 1 ${file} ${item.stamp}`;
  let unsaved = false;
  let stored = true;

  function withStorage(action) {
    try {
      action();
    } catch {
      stored = false;
      tell(`This browser cannot keep your progress. Save ${file} before you close the page.`);
    }
  }

  function recall() {
    withStorage(() => {
      for (const item of items) item.answer = JSON.parse(localStorage.getItem(slot(item))) ?? {};
    });
  }

  function keep(item, answer) {
    item.answer = answer;
    unsaved = true;
    withStorage(() => {
      if (Object.values(answer).some(Boolean)) localStorage.setItem(slot(item), JSON.stringify(answer));
      else localStorage.removeItem(slot(item));
    });
  }

  function refresh() {
    $("progress").textContent = `${items.filter(isDone).length} of ${items.length} done`;
    $("save").classList.toggle("due", unsaved);
    draw();
  }

  // A leading apostrophe keeps a spreadsheet from running a cell as a formula.
  const formula = /^'*[=+\-@\t\r]/;
  const toCell = (text) => `"${((formula.test(text) ? "'" : "") + text).replaceAll('"', '""')}"`;
  const fromCell = (text) => (text[0] === "'" && formula.test(text) ? text.slice(1) : text);

  function save() {
    const rows = items.map((item) => columns.map((name) => toCell(item.row[name] ?? item.answer[name] ?? "")));
    const text = "\ufeff" + [columns, ...rows].map((row) => row.join(",") + "\r\n").join("");
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    link.download = file;
    link.click();
    unsaved = false;
    refresh();
  }

  function parse(text) {
    const mark = text.match(/[,;\t]/)?.[0] ?? ",";
    const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${mark}\\r\\n]*))(${mark}|\\r?\\n|$)`, "gy");
    const rows = [[]];
    for (const [, quoted, plain, end] of text.matchAll(cell)) {
      rows.at(-1).push(fromCell(quoted?.replaceAll('""', '"') ?? plain));
      if (end !== mark) rows.push([]);
    }
    const [header, ...body] = rows;
    return body.map((row) => Object.fromEntries(header.map((name, i) => [name, row[i] ?? ""])));
  }

  function load(text) {
    const naming = Object.keys(items[0]?.row ?? {});
    const name = (row) => JSON.stringify(naming.map((column) => row[column]));
    const saved = new Map(parse(text).map((row) => [name(row), row]));
    let count = 0;
    for (const item of items) {
      const row = saved.get(name(item.row)) ?? {};
      const given = columns.filter(
        (column) => !naming.includes(column) && row[column] && (choices[column]?.includes(row[column]) ?? true),
      );
      if (!given.length) continue;
      keep(item, { ...item.answer, ...Object.fromEntries(given.map((column) => [column, row[column]])) });
      count += 1;
    }
    tell(count ? `Loaded ${count} answers.` : `That file has no answers for this page. Choose its ${file}.`);
    refresh();
  }

  $("save").onclick = save;
  $("open").onclick = () => $("load").click();
  $("load").onchange = async ({ target }) => {
    load(await target.files[0].text());
    target.value = "";
  };
  $("reset").onclick = () => {
    if (!confirm("Clear every answer on this page? Files that you saved stay as they are.")) return;
    for (const item of items) keep(item, {});
    refresh();
  };
  addEventListener("storage", () => {
    recall();
    refresh();
  });
  addEventListener("beforeunload", (event) => unsaved && !stored && event.preventDefault());
  addEventListener("keydown", (event) => {
    if (event.target.matches("input[type=text]")) {
      if (event.key === "Enter" || event.key === "Escape") event.target.blur();
      return;
    }
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const action = { s: save, ...keys }[key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    // A key that is held down may move, but must not answer for items that nobody has seen.
    if (!event.repeat || key.length > 1) action();
  });

  for (const item of items) item.answer = {};
  recall();
  return { refresh, answer: (item, fields) => keep(item, { ...item.answer, ...fields }) };
}
