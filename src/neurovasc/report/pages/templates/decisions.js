// From the answers to decisions.csv and back, by the rules of tables/decisions.py.
// An answer holds a row's cells but for its id. Its `result_stamp` is the scan's if it was given on
// this page, and empty if it came from a file without stamps, so that saving vouches for nothing.
const removedIn = ({ answer }) => (answer.removed ? answer.removed.split(/ +/).map(Number) : []);
const verdictOf = ({ id, result_stamp, ...cells }) => cells;

function rowsToSave() {
  const own = items.map((item) => {
    const row = { ...item.answer, id: item.id };
    if (isEmpty(verdictOf(row))) row.result_stamp = item.result;
    if (row.removed && !row.corrected) {
      for (const [name, value] of Object.entries(totals(item.lesions, removedIn(item)))) row[`corrected_${name}`] = value.toFixed(6);
    }
    return row;
  });
  return [...own, ...(grading.whole.answer.others ?? [])];
}

// A row that was kept for a scan without a card goes to that card, once a rerun has given it one.
function placeOthers() {
  const shown = new Set(items.map((item) => item.id));
  const others = grading.whole.answer.others ?? [];
  const due = others.filter((row) => shown.has(row.id));
  if (!due.length) return;
  grading.keep(grading.whole, { others: others.filter((row) => !shown.has(row.id)) }, false);
  try {
    loadDecisions(due);
  } catch (error) {
    tell(`The file that was loaded before this run ${error.message}`);
  }
}

// Stops at what would stop a notebook, and spells the decisions as this page does.
function checked(rows) {
  if (!rows.some((row) => row.decision || row.corrected || row.removed || row.note)) throw new Error("has no answers.");
  const seen = new Set();
  const ids = new Set(items.map((item) => item.id));
  const bare = (id) => id.toLowerCase().replace(new RegExp(data.padding, "g"), "");
  const named = new Set(rows.map((row) => row.id));
  const unnamed = new Map([...ids].filter((id) => !named.has(id)).map((id) => [bare(id), id]));
  return rows.map((row) => {
    const { id = "", removed = "" } = row;
    const decision = data.spellings[(row.decision ?? "").toLowerCase()];
    if (!id) throw new Error("has a row without an id.");
    if (seen.size === seen.add(id.toLowerCase()).size) throw new Error(`has the id ${id} twice.`);
    if (!ids.has(id) && unnamed.has(bare(id))) throw new Error(`has the id ${id} for ${unnamed.get(bare(id))}. Write it as on this page.`);
    if (typeof decision !== "string") throw new Error(`says "${row.decision}" of ${id}, which is neither accept nor reject.`);
    if (!new RegExp(`^${data.removed}$`).test(removed)) throw new Error(`has "${removed}" for the removed lesions of ${id}. Write a list such as 2 5.`);
    // The measures that follow from removed lesions are worked out anew at each save.
    const cells = Object.entries(row).filter(([name]) => row.corrected || !data.stated.includes(name));
    return { ...Object.fromEntries(cells), decision };
  });
}

// Finds each row's scan by its stamp, which outlasts a new id, and otherwise by its id.
function match(rows) {
  const byId = new Map(items.map((item) => [item.id, item]));
  const byStamp = new Map(items.map((item) => [item.result, item]));
  const fits = (row) => byId.has(row.id) && (!row.result_stamp || [row.result_stamp, ""].includes(byId.get(row.id).result));
  const found = { answers: new Map(), moved: [], lapsed: [], others: [] };
  const filled = rows.filter((row) => !isEmpty(verdictOf(row)));
  for (const row of [...filled.filter(fits), ...filled.filter((row) => !fits(row))]) {
    const { id, ...answer } = row;
    const item = fits(row) ? byId.get(id) : byStamp.get(row.result_stamp);
    if (item && !found.answers.has(item)) {
      const unknown = removedIn({ answer }).find((number) => !item.lesions.some(({ lesion }) => lesion === number));
      if (unknown !== undefined) throw new Error(`removes lesion ${unknown} of ${id}, which has no such lesion.`);
      found.answers.set(item, answer);
      if (item.id !== id) found.moved.push(`${id} → ${item.id}`);
    } else if (byId.has(id)) {
      found.lapsed.push(`${id} (${Object.values(verdictOf(row)).filter(Boolean).join("; ")})`);
    } else {
      found.others.push(row);
    }
  }
  return found;
}

function loadDecisions(rows) {
  const { answers, moved, lapsed, others } = match(checked(rows));
  const held = new Map((grading.whole.answer.others ?? []).map((row) => [row.id, row]));
  const clashes = (own, given) => Object.keys(verdictOf(own)).some((name) => own[name] && given[name] && own[name] !== given[name]);
  const changed = [...answers.keys()].filter((item) => clashes(item.answer, answers.get(item)));
  const names = [...changed, ...others.filter((row) => clashes(held.get(row.id) ?? {}, row))].map(({ id }) => id);
  if (names.length && !grading.mayLose(`The file and this page disagree on ${listed(names)}. Take the file's answers?`, changed)) {
    return tell("Nothing was loaded.");
  }
  for (const [item, answer] of answers) {
    const merged = { ...item.answer, ...Object.fromEntries(Object.entries(answer).filter(([, cell]) => cell)) };
    const isNews = ["decision", "removed", "corrected"].some((name) => (merged[name] || "") !== (item.answer[name] || ""));
    if (isNews) merged.result_stamp = answer.result_stamp;
    grading.keep(item, merged, differ(merged, answer));
  }
  for (const row of others) held.set(row.id, { ...held.get(row.id), ...row });
  grading.keep(grading.whole, { others: [...held.values()] }, false);
  const unstamped = [...answers].filter(([item, answer]) => item.result && !answer.result_stamp).length;
  tell(
    `Loaded ${answers.size} answers.`,
    unstamped && `${unstamped} have no stamp, so only their ids tie them to these scans. Check them if the cohort has been run again.`,
    moved.length && `These scans have new ids, and their answers have followed them: ${listed(moved)}.`,
    lapsed.length && `Not loaded, as the scan or its mask has changed since: ${listed(lapsed)}. Look at these again.`,
    others.length && `Not on this page, and kept for the saved file: ${listed(others.map(({ id, corrected }) => (corrected ? `${id} (corrected)` : id)))}.`,
  );
}
