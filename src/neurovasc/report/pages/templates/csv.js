// CSV as read_table and write_table know it, so that the pages and the notebooks agree on a file.
// A leading apostrophe keeps a spreadsheet from running a cell as a formula.
const FORMULA = /^'*[=+\-@\t\r]/;
const columnKey = (name) => name.toLowerCase().split(/\s+/).join("_");

// The `first` columns, and then any other that a row has.
function writeCsv(rows, first) {
  const names = [...new Set([...first, ...rows.flatMap(Object.keys)])];
  const toCell = (text) => `"${((FORMULA.test(text) ? "'" : "") + text).replaceAll('"', '""')}"`;
  const lines = [names, ...rows.map((row) => names.map((name) => String(row[name] ?? "")))];
  return "\ufeff" + lines.map((cells) => cells.map(toCell).join(",") + "\r\n").join("");
}

function decode(bytes) {
  const utf16 = { "255,254": "utf-16le", "254,255": "utf-16be" }[new Uint8Array(bytes).slice(0, 2)];
  try {
    return new TextDecoder(utf16 ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

function split(text, mark) {
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)")?([^${mark}\\r\\n]*)([${mark}]|\\r\\n?|\\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted = "", plain, end] of text.matchAll(cell)) {
    const value = (quoted.replaceAll('""', '"') + plain).trim().replace(/^="(.*)"$/, "$1");
    rows.at(-1).push(value[0] === "'" && FORMULA.test(value) ? value.slice(1) : value);
    if (end !== mark) rows.push([]);
  }
  return rows.filter((cells) => cells.some(Boolean));
}

// The rows below the header, which is the first row with the `needed` columns. Our own columns get
// our spelling, and no cell where a value is `missing`. The user's stay as they are.
function readCsv(bytes, needed, missing) {
  const text = decode(bytes);
  if (text.includes("\0")) throw new Error("is not a CSV file. Save it as CSV, and load that.");
  for (const mark of "\t;,|") {
    const rows = split(text, mark);
    const start = rows.findIndex((cells) => needed.every((name) => cells.map(columnKey).includes(name)));
    if (start < 0) continue;
    const names = rows[start].map((name, i) => (columns.includes(columnKey(name)) ? columnKey(name) : name || `column ${i + 1}`));
    if (new Set(names).size < names.length) throw new Error("has two columns of one name. Rename or remove one.");
    const isText = (name) => !columns.includes(name) || ["id", "note", "reader"].includes(name);
    return rows.slice(start + 1).map((cells) => {
      if (cells.slice(names.length).some(Boolean)) throw new Error(`has more cells than columns in the row ${cells.join(mark)}.`);
      const filled = names.map((name, i) => [name, cells[i] ?? ""]);
      return Object.fromEntries(filled.filter(([name, cell]) => cell && (isText(name) || !missing.includes(cell.toLowerCase()))));
    });
  }
  throw new Error(`has no column ${needed.join(" and ")}. Choose this page's ${file}.`);
}
