// A report's list of lesions. Inside quality.html, that page keeps the removals: the two exchange
// { stamp, removed } and { stamp, key } as messages, since pages on disk can share nothing else.
const { stamp, lesions } = JSON.parse(document.getElementById("result").textContent);
const viewer = document.querySelector(".nv-slices");
const rows = [...document.querySelectorAll("#lesions tr:has(td)")];
const toViewer = (name, detail) => viewer.dispatchEvent(new CustomEvent(name, { detail }));
const toParent = (message) => parent !== window && parent.postMessage({ stamp, ...message }, "*");
let removed = [];
let picked = 0;
let isKept = false;

const draw = () => {
  if (!lesions.length) return;
  document.getElementById("total").textContent = describeTotals(lesions, removed);
  document.getElementById("alone").hidden = isKept || !removed.length;
  lesions.forEach(({ lesion }, i) => {
    rows[i].setAttribute("aria-current", lesion === picked);
    rows[i].classList.toggle("removed", removed.includes(lesion));
    rows[i].querySelector("[name=remove]").textContent = removed.includes(lesion) ? "Put back" : "Remove";
  });
  toViewer("nv-dim", removed);
};

const toggle = (lesion) => {
  removed = toggled(removed, lesion);
  toParent({ removed });
};

lesions.forEach(({ lesion, at }, i) => {
  rows[i].onclick = ({ target, detail }) => {
    if (target.name === "remove" && detail <= 1) toggle(lesion);
    picked = lesion;
    toViewer("nv-go", at);
    if (detail) viewer.focus({ preventScroll: true });
    draw();
  };
});
viewer.addEventListener("nv-pick", ({ detail }) => {
  picked = detail;
  draw();
});
addEventListener("keydown", ({ key, repeat, ctrlKey, metaKey, altKey }) => {
  if (repeat || ctrlKey || metaKey || altKey) return;
  if ((key === "Delete" || key === "Backspace") && picked && lesions.length) toggle(picked);
  else if (/^([arus]|Escape)$/i.test(key)) toParent({ key });
  draw();
});
addEventListener("message", ({ source, data }) => {
  if (source !== parent || data.stamp !== stamp) return;
  removed = data.removed;
  isKept = true;
  draw();
});
viewer.focus({ preventScroll: true });
toParent({});
draw();
