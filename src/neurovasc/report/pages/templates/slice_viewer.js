// Draws the viewers of slice_viewer.py. Voxel indices are (z, y, x), as in an axial scan.
// A page talks to one by events: it sends "nv-go" (a voxel) and "nv-dim" (labels to grey out),
// and hears "nv-pick" (the label that was clicked, or 0).
for (const root of document.querySelectorAll(".nv-slices:not([data-state])")) {
  root.dataset.state = "loading";
  const data = JSON.parse(root.querySelector("script").textContent);
  const { shape, spacing } = data;
  const strides = [shape[1] * shape[2], shape[2], 1];
  // The axes along each picture's depth, rows and columns. The head's top is shown up.
  const PLANES = {
    axial: { axes: [0, 1, 2], edges: "RL" },
    coronal: { axes: [1, 0, 2], edges: "RL" },
    sagittal: { axes: [2, 0, 1], edges: "AP" },
  };
  const panes = [...root.querySelectorAll(".nv-pane")].map((element) => ({
    element,
    canvas: element.querySelector("canvas"),
    slider: element.querySelector("input"),
    ...PLANES[element.dataset.plane],
  }));
  const tool = Object.fromEntries([...root.querySelectorAll("[name]")].map((input) => [input.name, input]));
  const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
  const inside = (indices) => indices.map((index, axis) => clamp(Math.round(index), 0, shape[axis] - 1));
  const offset = (indices) => indices.reduce((sum, index, axis) => sum + index * strides[axis], 0);
  const voxels = new Uint8Array(shape[0] * strides[0]);
  let labels = new Uint16Array(voxels.length);
  let cursor = inside(data.at);
  let centre = [...cursor];
  let dimmed = [];
  // The pane that was clicked. Until there is one, the wheel and the arrows scroll the page.
  let active = null;

  const decode = async () => {
    const pen = Object.assign(document.createElement("canvas"), { width: shape[2], height: shape[1] })
      .getContext("2d", { willReadFrequently: true });
    await Promise.all(data.slices.map(async (src, z) => {
      const picture = Object.assign(new Image(), { src });
      await new Promise((loaded) => picture.addEventListener("load", loaded));
      pen.drawImage(picture, 0, 0);
      const pixels = pen.getImageData(0, 0, shape[2], shape[1]).data;
      for (let i = 0; i < strides[0]; i++) voxels[z * strides[0] + i] = pixels[4 * i];
    }));
    const packed = new Blob([Uint8Array.from(atob(data.labels), (letter) => letter.charCodeAt(0))]);
    const unpacked = packed.stream().pipeThrough(new DecompressionStream("deflate"));
    labels = new Uint16Array(await new Response(unpacked).arrayBuffer());
  };

  // How a pane's voxels lie on its canvas: for rows and for columns, pixel = origin + step * index.
  const placement = ({ axes, canvas }) => {
    const sides = [canvas.height, canvas.width];
    const fit = Math.min(...sides.map((side, n) => side / (shape[axes[n + 1]] * spacing[axes[n + 1]])));
    return axes.slice(1).map((axis, n) => {
      const size = fit * tool.zoom.value * spacing[axis];
      const half = Math.min(sides[n] / size, shape[axis]) / 2;
      const middle = clamp(centre[axis], half - 0.5, shape[axis] - 0.5 - half);
      const step = axis === 0 ? -size : size;
      return { axis, step, middle, origin: sides[n] / 2 - step * middle };
    });
  };

  const drawScan = (pen, start, down, across) => {
    const low = tool.level.value - tool.width.value / 2;
    const greys = Uint8ClampedArray.from(data.values, (value) => (255 * (value - low)) / tool.width.value);
    const [height, width] = [shape[down], shape[across]];
    const picture = new ImageData(width, height);
    const pixels = new Uint32Array(picture.data.buffer);
    for (let row = 0, i = 0; row < height; row++) {
      for (let column = 0; column < width; column++) {
        pixels[i++] = 0xff000000 + 0x010101 * greys[voxels[start + row * strides[down] + column * strides[across]]];
      }
    }
    const sheet = Object.assign(document.createElement("canvas"), { width, height });
    sheet.getContext("2d").putImageData(picture, 0, 0);
    pen.drawImage(sheet, 0, 0);
  };

  // Each label's area and outline in one slice, in units of voxels.
  const trace = (start, down, across) => {
    const at = (row, column) =>
      row < 0 || column < 0 || row >= shape[down] || column >= shape[across]
        ? 0
        : labels[start + row * strides[down] + column * strides[across]];
    const shapes = new Map();
    for (let y = 0; y < shape[down]; y++) {
      for (let x = 0; x < shape[across]; x++) {
        const label = at(y, x);
        if (!label) continue;
        if (!shapes.has(label)) shapes.set(label, { area: new Path2D(), outline: new Path2D() });
        const { area, outline } = shapes.get(label);
        area.rect(x, y, 1, 1);
        for (const [dy, dx] of [[-1, 0], [1, 0], [0, -1], [0, 1]]) {
          if (at(y + dy, x + dx) === label) continue;
          outline.moveTo(x + (dx > 0), y + (dy > 0));
          outline.lineTo(x + (dx >= 0), y + (dy >= 0));
        }
      }
    }
    return shapes;
  };

  const drawMarks = (pen, pane, [rows, columns]) => {
    const { width, height } = pane.canvas;
    const unit = devicePixelRatio;
    // Ticks at the edges point at the cursor, and hide nothing.
    const [y, x] = [rows, columns].map(({ axis, origin, step }) => origin + step * cursor[axis]);
    pen.fillStyle = "#ff5c7a";
    for (const edge of [0, 1]) {
      pen.fillRect(x - unit, edge * (height - 12 * unit), 2 * unit, 12 * unit);
      pen.fillRect(edge * (width - 12 * unit), y - unit, 12 * unit, 2 * unit);
    }
    Object.assign(pen, { font: `${14 * unit}px sans-serif`, lineWidth: 3 * unit, strokeStyle: "black", fillStyle: "white" });
    const plane = pane.element.dataset.plane;
    const words = [[pane.edges[0], 14 * unit, height / 2], [pane.edges[1], width - 24 * unit, height / 2], [plane, 5 * unit, 16 * unit]];
    if (plane === "sagittal") words[2][0] += `, ${side()}`;
    for (const word of words) {
      pen.strokeText(...word);
      pen.fillText(...word);
    }
  };

  const side = () => (data.leftward.reduce((sum, part, axis) => sum + part * (cursor[axis] ?? 1), 0) > 0 ? "left" : "right");

  const drawPane = (pane) => {
    const { canvas, axes: [depth, down, across] } = pane;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const pen = canvas.getContext("2d");
    const [rows, columns] = placement(pane);
    const toCanvas = new DOMMatrix([columns.step, 0, 0, rows.step, columns.origin - columns.step / 2, rows.origin - rows.step / 2]);
    const start = cursor[depth] * strides[depth];
    pen.setTransform(toCanvas);
    pen.imageSmoothingQuality = "high";
    drawScan(pen, start, down, across);
    pen.resetTransform();
    for (const [label, { area, outline }] of tool.overlay.checked ? trace(start, down, across) : []) {
      const colour = dimmed.includes(label) ? "#a996f0" : data.colours[label - 1];
      const path = new Path2D();
      path.addPath(tool.filled.checked ? area : outline, toCanvas);
      pen.fillStyle = colour;
      if (tool.filled.checked) pen.fill(path);
      // A dark edge lets an outline show on white bone, where voxels are large enough to bear it.
      const edge = Math.abs(columns.step) > 3 * devicePixelRatio ? [["#0007", 3.5]] : [];
      for (const [strokeStyle, width] of tool.filled.checked ? [] : [...edge, [colour, edge.length ? 2 : 1.5]]) {
        Object.assign(pen, { strokeStyle, lineWidth: width * devicePixelRatio, lineCap: "square" }).stroke(path);
      }
    }
    drawMarks(pen, pane, [rows, columns]);
    pane.slider.value = cursor[depth];
    pane.slider.nextElementSibling.value = `${cursor[depth] + 1} / ${shape[depth]}`;
    pane.element.classList.toggle("nv-active", pane === active);
  };

  const draw = () => {
    for (const name of ["level", "width", "zoom"]) tool[name].nextElementSibling.value = tool[name].value;
    panes.forEach(drawPane);
  };

  const enlarge = (plane) => {
    for (const { element } of panes) element.classList.toggle("nv-main", element.dataset.plane === plane);
  };

  const reset = () => {
    const [low, high] = data.window;
    const [least, most] = [data.values[0], data.values[255]].map(Math.round);
    Object.assign(tool.level, { min: least, max: most, value: (low + high) / 2 });
    Object.assign(tool.width, { max: most - least, value: high - low });
    tool.zoom.value = 1;
  };

  // Whether there was another slice that way.
  const toSlice = ({ axes: [depth] }, index) => {
    if (index < 0 || index >= shape[depth]) return false;
    cursor[depth] = centre[depth] = index;
    draw();
    return true;
  };
  const stepSlice = (pane, step) => pane && toSlice(pane, cursor[pane.axes[0]] + step);

  const zoomBy = (factor) => {
    tool.zoom.value *= factor;
    centre = [...cursor];
    return true;
  };

  for (const pane of panes) {
    const { canvas, slider, element } = pane;
    let dragged = 0;
    slider.max = shape[pane.axes[0]] - 1;
    slider.oninput = () => toSlice(pane, Number(slider.value));
    element.querySelector("button").onclick = () => enlarge(element.dataset.plane);
    canvas.onpointerdown = () => (dragged = 0);
    canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      if (!buttons || (dragged += Math.hypot(movementX, movementY)) < 5) return;
      placement(pane).forEach(({ axis, step, middle }, n) => {
        centre[axis] = middle - ([movementY, movementX][n] * devicePixelRatio) / step;
      });
      draw();
    };
    canvas.onclick = ({ offsetX, offsetY }) => {
      active = pane;
      root.focus({ preventScroll: true });
      if (dragged < 5) {
        placement(pane).forEach(({ axis, origin, step }, n) => {
          cursor[axis] = ([offsetY, offsetX][n] * devicePixelRatio - origin) / step;
        });
        cursor = inside(cursor);
        root.dispatchEvent(new CustomEvent("nv-pick", { detail: labels[offset(cursor)] }));
      }
      draw();
    };
    canvas.addEventListener("wheel", (event) => {
      // Past the last slice, the page scrolls again.
      if (active && event.deltaY && !event.ctrlKey && stepSlice(pane, -Math.sign(event.deltaY))) event.preventDefault();
    }, { passive: false });
  }

  const keys = {
    ArrowUp: () => stepSlice(active, 1),
    ArrowDown: () => stepSlice(active, -1),
    m: () => (tool.overlay.click(), true),
    "+": () => zoomBy(1.5),
    "=": () => zoomBy(1.5),
    "-": () => zoomBy(1 / 1.5),
  };
  root.onkeydown = (event) => {
    const isSliding = event.target.type === "range" && event.key.startsWith("Arrow");
    if (event.ctrlKey || event.metaKey || event.altKey || isSliding) return;
    if (!keys[event.key.length === 1 ? event.key.toLowerCase() : event.key]?.()) return;
    event.preventDefault();
    event.stopPropagation(); // a notebook has its own uses for these keys
    draw();
  };
  root.onmouseleave = () => {
    active = null;
    draw();
  };
  root.querySelector(".nv-tools").oninput = ({ target }) => {
    if (target === tool.zoom) zoomBy(1);
    draw();
  };
  tool.reset.onclick = () => (reset(), draw());
  root.addEventListener("nv-go", ({ detail }) => {
    cursor = inside(detail);
    centre = [...cursor];
    draw();
  });
  root.addEventListener("nv-dim", ({ detail }) => {
    dimmed = detail;
    draw();
  });

  enlarge(data.plane);
  reset();
  const sizes = new ResizeObserver(draw);
  for (const { canvas } of panes) sizes.observe(canvas);
  decode().then(() => {
    draw();
    root.dataset.state = "ready";
  });
}
