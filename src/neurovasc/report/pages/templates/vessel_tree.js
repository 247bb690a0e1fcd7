// The vessel tree as small balls, drawn into a canvas with a depth buffer.
(() => {
  const data = JSON.parse(document.getElementById("tree-data").textContent);
  const bytes = (name) => Uint8Array.from(atob(data[name]), (letter) => letter.charCodeAt(0));
  const points = new Int16Array(bytes("points").buffer), kinds = bytes("kinds");
  const colours = { kind: bytes("kind"), time: bytes("time") };
  const section = document.getElementById("tree"), canvas = section.querySelector("canvas");
  const control = (name) => section.querySelector(`[name=${name}]`);
  const size = canvas.width, context = canvas.getContext("2d");
  const depths = new Float32Array(size * size), owners = new Int32Array(size * size);
  let turn = 0, tilt = 0.35, zoom = 1.1, waiting = false;

  // From patient coordinates in mm to the column, row and depth in pixels. Unturned, the view is
  // from the front.
  function camera() {
    const scale = (zoom * size) / (2 * data.reach);
    const [c, s, ct, st] = [Math.cos(turn), Math.sin(turn), Math.cos(tilt), Math.sin(tilt)];
    const view = (x, y, z) => {
      const back = c * y + s * x;
      return [size / 2 + scale * (c * x - s * y), size / 2 - scale * (ct * z + st * back), scale * (ct * back - st * z)];
    };
    return { scale, view };
  }

  function placeBalls({ scale, view }) {
    const radius = Math.max(data.radius * scale, 1), reach = Math.ceil(radius);
    const shown = [false, control("arteries").checked, control("veins").checked];
    depths.fill(1e6);
    owners.fill(-1);
    for (let ball = 0; ball < kinds.length; ball++) {
      if (!shown[kinds[ball]]) continue;
      const [x, y, depth] = view(points[3 * ball] / 50, points[3 * ball + 1] / 50, points[3 * ball + 2] / 50);
      const [left, top] = [Math.round(x) - reach, Math.round(y) - reach];
      for (let row = Math.max(top, 0); row <= Math.min(top + 2 * reach, size - 1); row++) {
        for (let column = Math.max(left, 0); column <= Math.min(left + 2 * reach, size - 1); column++) {
          const bulge = radius * radius - (column - x) ** 2 - (row - y) ** 2, at = row * size + column;
          if (bulge < 0 || depth - Math.sqrt(bulge) >= depths[at]) continue;
          depths[at] = depth - Math.sqrt(bulge);
          owners[at] = ball;
        }
      }
    }
    return reach;
  }

  // A surface is darker where it slopes away, and where it lies further back.
  function shade({ scale }, step) {
    const picture = context.createImageData(size, size), rgb = colours[control("colour").value];
    const slope = (a, b) => Math.min(Math.abs((depths[a] ?? 1e6) - (depths[b] ?? 1e6)) / (2 * step), 1.6);
    for (let at = 0; at < owners.length; at++) {
      if (owners[at] < 0) continue;
      const facing = 1 / Math.hypot(1, slope(at - step, at + step), slope(at - step * size, at + step * size));
      const light = (0.35 + 0.65 * facing) * (0.95 - (0.3 * depths[at]) / (scale * data.reach));
      for (let channel = 0; channel < 3; channel++) picture.data[4 * at + channel] = light * rgb[3 * owners[at] + channel];
      picture.data[4 * at + 3] = 255;
    }
    context.putImageData(picture, 0, 0);
  }

  function label({ view }) {
    const far = (0.94 * data.reach) / zoom;
    const sides = { L: [far, 0, 0], R: [-far, 0, 0], A: [0, -far, 0], P: [0, far, 0] };
    Object.assign(context, { font: "20px sans-serif", fillStyle: "#fff", strokeStyle: "#fff", textAlign: "center", textBaseline: "middle" });
    for (const [letter, point] of Object.entries(sides)) {
      const [x, y] = view(...point);
      // An axis that points at the viewer would put its letter on the tree.
      if (Math.hypot(x - size / 2, y - size / 2) > 0.3 * size) context.fillText(letter, x, y);
    }
    for (const [name, point] of Object.entries(data.marks)) {
      const [x, y] = view(...point);
      context.beginPath();
      context.arc(x, y, 9, 0, 2 * Math.PI);
      context.stroke();
      context.fillText(name, x, y - 22);
    }
  }

  function draw() {
    waiting = false;
    const seen = camera();
    shade(seen, placeBalls(seen));
    label(seen);
  }

  function move(right, down, closer = 1) {
    turn += right;
    tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, tilt + down));
    zoom = Math.max(0.5, Math.min(4, zoom * closer));
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
  }

  const keys = {
    ArrowLeft: [-0.15, 0], ArrowRight: [0.15, 0], ArrowUp: [0, -0.15], ArrowDown: [0, 0.15],
    "+": [0, 0, 1.2], "=": [0, 0, 1.2], "-": [0, 0, 1 / 1.2],
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    move(...keys[event.key]);
  });
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) move(event.movementX / 120, event.movementY / 120);
  });
  section.addEventListener("change", draw);
  draw();
})();
