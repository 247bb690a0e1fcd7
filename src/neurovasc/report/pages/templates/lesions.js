// What a report and quality control both say of a scan's lesions, less those that were removed.
const toggled = (numbers, number) =>
  numbers.includes(number) ? numbers.filter((other) => other !== number) : [...numbers, number].sort((a, b) => a - b);

// As total_calcium gives them.
function totals(lesions, removed) {
  const kept = lesions.filter(({ lesion }) => !removed.includes(lesion));
  const sum = (name, side) => kept.reduce((total, row) => total + (!side || row.side === side ? row[name] : 0), 0);
  return {
    volume_mm3: sum("volume_mm3"),
    left_mm3: sum("volume_mm3", "left"),
    right_mm3: sum("volume_mm3", "right"),
    agatston: sum("agatston"),
  };
}

function describeTotals(lesions, removed) {
  const now = totals(lesions, removed);
  const was = removed.length ? ` (was ${totals(lesions, []).volume_mm3.toFixed(1)})` : "";
  const sides = `left ${now.left_mm3.toFixed(1)} · right ${now.right_mm3.toFixed(1)}`;
  return `${now.volume_mm3.toFixed(1)} mm³${was} · ${sides} · Agatston ${now.agatston.toFixed(0)}`;
}
