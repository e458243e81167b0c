// Draws the timeline of the HTML report from what chart_data.cpp wrote. Times are in nanoseconds.
// A job's text reaches the page only through textContent and fillText.

const data = JSON.parse(document.getElementById("data").textContent);
const canvas = document.getElementById("chart");
const tooltip = document.getElementById("tooltip");
const pen = canvas.getContext("2d");

const BANDS = 12;
const GROUPINGS = 4;
const NAMES_WIDTH = 220;
const NAME_END = 156;
const RULER_HEIGHT = 26;
const SHORTEST_RANGE = 2000;
const DIM = "#98a0ad";
const TEXT = "#e4e7ec";
const FONT = '12px "IBM Plex Sans", system-ui, sans-serif';

const view = { begin: 0, end: data.end, grouping: 0, track: 0, pointed: 0, cursor: 0, drag: null };

// The inverse of packed() in analyzer/timeline/tiles.cpp.
function unpackCells(text) {
  const bytes = atob(text);
  let at = 0;
  const number = () => {
    let value = 0;
    for (let unit = 1; ; unit *= 128) {
      const byte = bytes.charCodeAt(at++);
      value += (byte & 127) * unit;
      if (!(byte >= 128)) return value;
    }
  };
  const change = () => {
    const coded = number();
    return coded % 2 ? -(coded + 1) / 2 : coded / 2;
  };
  const cells = [];
  let last = { begin: 0, low: 0, high: 0, reserved: 0, bands: Array(BANDS * GROUPINGS).fill(0) };
  while (at < bytes.length) {
    const cell = {
      begin: last.begin + change(),
      high: last.high + change(),
      bands: [...last.bands],
    };
    cell.low = cell.high - number();
    cell.reserved = last.reserved + change();
    change(); // the tick
    for (let first = 0; first < BANDS * GROUPINGS; first += BANDS) {
      const differing = number();
      for (let band = 0; band < BANDS; band++) {
        if (differing & (1 << band)) cell.bands[first + band] += change();
      }
    }
    cells.push(cell);
    last.end = cell.begin;
    last = cell;
  }
  last.end = data.end;
  return cells.length ? cells : [last];
}

function humanBytes(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  let value = bytes / 1024;
  let unit = 0;
  for (; value >= 1023.95; unit++) value /= 1024;
  return `${value.toFixed(unit >= 2 ? 2 : 1)} ${"KMGTPE"[unit]}iB`;
}

function timeText(time, resolution) {
  if (!data.hasClock) return `#${Math.floor(time / 1000)}`;
  return `${(time / 1e9).toFixed(Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(resolution)))))} s`;
}

function durationText(length) {
  if (!data.hasClock) return `${Math.round(length / 1000)} changes`;
  const [unit, name] = length < 1e6 ? [1e3, "µs"] : length < 1e9 ? [1e6, "ms"] : [1e9, "s"];
  return `${Number((length / unit).toPrecision(3))} ${name}`;
}

const css = (rgb) => `#${rgb.toString(16).padStart(6, "0")}`;
const inkOn = (rgb) =>
  0.3 * (rgb >> 16) + 0.59 * ((rgb >> 8) & 255) + 0.11 * (rgb & 255) > 128 ? "#101216" : "#fff";
const plotWidth = () => Math.max(1, canvas.clientWidth - NAMES_WIDTH);
const perPixel = () => (view.end - view.begin) / plotWidth();
const xOf = (time) => NAMES_WIDTH + (time - view.begin) / perPixel();
const timeAt = (x) => view.begin + Math.min(Math.max(x - NAMES_WIDTH, 0), plotWidth()) * perPixel();

// From the bottom up: the bands, then rounding, then cached.
function layersOf(track, cell) {
  const grouping = track.space ? view.grouping : 2;
  const colours = grouping === 0 ? data.roleColours : data.rankedColours;
  const layers = track.legends[grouping].map((name, band) => ({
    name,
    colour: colours[band],
    bytes: cell.bands[grouping * BANDS + band],
  }));
  const requested = layers.reduce((sum, layer) => sum + layer.bytes, 0);
  return layers.concat(
    { name: "rounding", colour: data.roleColours[BANDS], bytes: cell.high - requested },
    { name: "cached", colour: data.roleColours[BANDS + 1], bytes: cell.reserved - cell.high },
  );
}

function layOutRows() {
  const rowOfLane = (lane) => ({ lane, height: lane.heading ? 26 : lane.isLoader ? 16 : 21 });
  const main = data.tracks.find((track) => track.id === data.peak.track);
  const largest = Math.max(...data.tracks.map((track) => (track.space ? track.peak : 0)));
  const trackRows = data.tracks.map((track) => {
    const kin = data.tracks.filter((other) => other.space === track.space);
    let most = Math.max(1024, ...kin.map((other) => other.peakReserved));
    if (track.capacity < 2 * most) most = Math.max(most, track.capacity);
    const usual = !track.space || track.peak < largest / 50 ? 52 : 84;
    const height = track.space === main.space ? (kin.length > 2 ? 96 : 220) : usual;
    return { track, cells: unpackCells(track.cells), most: most * 1.08, height };
  });
  const all = [
    ...data.lanes.filter((lane) => !lane.isLoader).map(rowOfLane),
    ...trackRows,
    ...data.lanes.filter((lane) => lane.isLoader).map(rowOfLane),
  ];
  let top = RULER_HEIGHT;
  for (const row of all) {
    row.top = top;
    top = row.top + row.height;
  }
  return all;
}
const rows = layOutRows();

// For each column of the screen's own pixels, the fullest cell that touches it.
function columnsOf(cells, count, tallStep) {
  const columns = Array(count).fill(null);
  const scale = count / (view.end - view.begin);
  for (const cell of cells) {
    const { end } = cell;
    if (end <= view.begin || cell.begin >= view.end) continue;
    const first = Math.max(0, Math.floor((cell.begin - view.begin) * scale));
    const last = Math.min(count, Math.max(first + 1, Math.floor((end - view.begin) * scale)));
    for (let x = first; x < last; x++) {
      if (!columns[x] || cell.high > columns[x].high) columns[x] = cell;
    }
  }
  // A peak of one column is easy to overlook, and is drawn twice as wide.
  for (let x = 1; x + 1 < count; x++) {
    const beside = Math.max(columns[x - 1]?.high, columns[x + 1]?.high);
    if (columns[x]?.high > beside + tallStep) columns[x + 1] = columns[x];
  }
  return columns;
}

function write(text, x, y, colour, align = "left", room = Infinity) {
  let shown = text;
  for (let length = text.length - 1; length > 0 && pen.measureText(shown).width > room; length--) {
    shown = `${text.slice(0, length)}…`;
  }
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(shown, x, y);
}

function drawTrack(row) {
  const { track } = row;
  const ratio = window.devicePixelRatio;
  const bottom = row.top + row.height;
  const yOf = (bytes) =>
    Math.floor((bottom - (bytes / row.most) * (row.height - 4)) * ratio) / ratio;
  row.columns = columnsOf(row.cells, Math.round(plotWidth() * ratio), (8 * row.most) / row.height);
  for (let from = 0, to = 0; from < row.columns.length; from = to) {
    const cell = row.columns[from];
    while (to < row.columns.length && row.columns[to] === cell) to++;
    let sum = 0;
    for (const layer of cell ? layersOf(track, cell) : []) {
      const low = yOf(sum);
      sum += layer.bytes;
      if (yOf(sum) === low) continue;
      pen.fillStyle = css(layer.colour);
      pen.fillRect(NAMES_WIDTH + from / ratio, yOf(sum), (to - from) / ratio, low - yOf(sum));
    }
  }
  pen.fillStyle = "#2d323b";
  pen.fillRect(0, row.top, canvas.clientWidth, 1);
  const step = 2 ** Math.ceil(Math.log2((row.most * 30) / row.height));
  for (let bytes = step; bytes < row.most * 0.9; bytes += step) {
    write(humanBytes(bytes).replace(/\.0+ /, " "), NAMES_WIDTH - 5, yOf(bytes), DIM, "right");
  }
  const capacity = `capacity ${humanBytes(track.capacity)}`;
  if (track.capacity && track.capacity <= row.most) {
    write(capacity, canvas.clientWidth - 4, yOf(track.capacity) + 10, "#ff7d6b", "right");
    pen.fillRect(NAMES_WIDTH, yOf(track.capacity), plotWidth(), 1.5);
  } else if (track.capacity && row.height > 60) {
    write(capacity, 0, row.top + 47, DIM);
  }
  for (const [time, held, requested] of track.refusals) {
    const top = Math.min(Math.max(yOf(held + requested), row.top), yOf(held) - 4);
    pen.fillStyle = "#ff7d6b";
    if (xOf(time) >= NAMES_WIDTH) pen.fillRect(xOf(time) - 2, top, 5, yOf(held) - top);
  }
  pen.font = `600 ${FONT}`;
  write(track.name, 0, row.top + 14, track.id === view.track ? "#82b4ff" : TEXT);
  pen.font = FONT;
  write(track.unseen ? "unseen" : humanBytes(track.peak), NAME_END, row.top + 14, TEXT, "right");
  write(track.detail, 0, row.top + 31, DIM, "left", NAME_END);
}

function captionOf([, , activity, count, number, bytes]) {
  const name = data.activities[activity];
  if (name === "step") return count > 1 ? `${count} steps from ${number}` : `step ${number}`;
  if (count > 1) return `${count} spans, mostly ${name}`;
  return bytes ? `${name} #${number}, ${humanBytes(bytes)}` : name;
}

function drawLoaderHeading(row) {
  const y = row.top + 14;
  let right = canvas.clientWidth;
  for (const name of ["in use", "pinned", "pinning", "queued", "fetch", "dispatched"]) {
    write(name, right, y, DIM, "right");
    right -= pen.measureText(name).width + 13;
    pen.fillStyle = css(data.activityColours[data.activities.indexOf(name)]);
    pen.fillRect(right, y - 5, 9, 9);
    right -= 12;
  }
  pen.fillStyle = "#2d323b";
  pen.fillRect(0, row.top, canvas.clientWidth, 1);
  write("loader", 0, y, TEXT);
  write(row.lane.heading, 50, y, DIM, "left", right - 50);
}

function drawLane(row) {
  if (row.lane.heading) return drawLoaderHeading(row);
  write(row.lane.name, 0, row.top + row.height / 2, DIM);
  for (const span of row.lane.spans) {
    const [begin, length, activity, count, , , share] = span;
    if (begin + length < view.begin || begin > view.end) continue;
    const left = Math.max(xOf(begin), NAMES_WIDTH);
    const width = Math.min(xOf(begin + length), canvas.clientWidth) - left;
    const height = (row.height - 2) * (count > 1 ? share / 100 : 1);
    const colour = data.activityColours[activity];
    pen.fillStyle = css(colour);
    pen.fillRect(left, row.top + row.height - 1 - height, width > 6 ? width - 1 : width, height);
    if (width > 30 && share > 90 && pen.measureText(captionOf(span)).width + 8 < width) {
      write(captionOf(span), left + width / 2, row.top + row.height / 2, inkOn(colour), "center");
    }
  }
}

function drawRuler() {
  const least = Math.max(perPixel() * 110, data.hasClock ? 1 : 1000);
  const unit = 10 ** Math.floor(Math.log10(least));
  const interval = unit * [1, 2, 5, 10].find((factor) => unit * factor >= least);
  for (let time = Math.ceil(view.begin / interval) * interval; time < view.end; time += interval) {
    pen.fillStyle = "#454c59";
    pen.fillRect(Math.round(xOf(time)), 4, 1, RULER_HEIGHT - 6);
    if (xOf(time) + 70 < canvas.clientWidth)
      write(timeText(time, interval), xOf(time) + 5, 12, DIM);
  }
}

function element(tag, className, ...contents) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...contents);
  return made;
}

function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = css(colour);
  return made;
}

function showLegend() {
  const { track, cells } = rows.find((row) => row.track?.id === view.track);
  const most = { high: 0, reserved: 0, bands: Array(BANDS * GROUPINGS).fill(0) };
  for (const cell of cells) {
    for (let i = 0; i < most.bands.length; i++) most.bands[i] ||= cell.bands[i];
  }
  const layers = layersOf(track, most).filter((layer, i) => layer.bytes > 0 || i >= BANDS);
  document
    .getElementById("legend")
    .replaceChildren(
      element("b", "", track.name),
      ...layers.map((layer) => element("span", "", swatch(layer.colour), layer.name)),
    );
  for (const button of document.querySelectorAll("[data-grouping]")) {
    button.ariaPressed = Number(button.dataset.grouping) === view.grouping;
  }
}

// A dot at what was held then. The line leaves out what is under it, where it would cover a peak.
function drawCursor(height) {
  const x = Math.floor(xOf(view.cursor));
  if (x < NAMES_WIDTH) return;
  const row = rows.find((each) => each.track?.id === view.pointed);
  const held = row.cells.findLast((cell) => cell.begin <= view.cursor)?.high ?? 0;
  const bottom = row.top + row.height;
  const level = bottom - (held / row.most) * (row.height - 4);
  pen.fillStyle = "#fff";
  for (let y = RULER_HEIGHT; y < height; y += 7) {
    if (y + 4 <= level || y >= bottom) pen.fillRect(x, y, 1, 4);
  }
  pen.beginPath();
  pen.arc(x + 0.5, level, 3.5, 0, 2 * Math.PI);
  pen.fill();
}

function draw() {
  const height = rows.at(-1).top + rows.at(-1).height;
  const ratio = window.devicePixelRatio;
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * ratio);
  canvas.height = Math.round(height * ratio);
  pen.scale(ratio, ratio);
  pen.font = FONT;
  pen.textBaseline = "middle";
  drawRuler();
  for (const row of rows) (row.track ? drawTrack : drawLane)(row);
  drawCursor(height);
  if (view.drag && !view.drag.pans) {
    pen.fillStyle = "#82b4ff40";
    pen.fillRect(view.drag.from, 0, view.drag.to - view.drag.from, height);
  }
  const range = document.getElementById("range");
  range.textContent = `${durationText(view.end - view.begin)} of ${durationText(data.end)}`;
  Object.assign(range.dataset, { begin: view.begin, end: view.end, cursor: view.cursor });
}

function show(begin, end) {
  const length = Math.min(Math.max(end - begin, SHORTEST_RANGE), data.end);
  view.begin = Math.min(Math.max((begin + end - length) / 2, 0), data.end - length);
  view.end = view.begin + length;
  draw();
}

const zoom = (factor, about) =>
  show(about - (about - view.begin) * factor, about + (view.end - about) * factor);
const pan = (by) => show(view.begin + by, view.end + by);

function goTo(place) {
  view.track = place.track;
  view.pointed = place.track;
  view.cursor = place.time;
  showLegend();
  show(place.begin, place.end);
}

// The highest near the pointer, so that a thin peak is easy to hit.
function describeTrack(row, x) {
  const ratio = window.devicePixelRatio;
  const column = Math.floor((x - NAMES_WIDTH) * ratio);
  const near = row.columns.slice(Math.max(0, column - 3 * ratio), column + 3 * ratio + 1);
  const cell = near.reduce(
    (best, other) => (other?.high > best?.high ? other : best),
    row.columns[column],
  );
  if (!cell) return [];
  const title = element("b", "", `${row.track.name}  ${humanBytes(cell.high)}`);
  title.dataset.bytes = cell.high;
  const lines = layersOf(row.track, cell)
    .filter((layer) => layer.bytes > 0)
    .reverse()
    .map((layer) =>
      element(
        "tr",
        "",
        element("td", "", swatch(layer.colour), layer.name),
        element("td", "size", humanBytes(layer.bytes)),
      ),
    );
  return [
    title,
    element(
      "div",
      "dim",
      cell.low === cell.high
        ? `at ${timeText(timeAt(x), perPixel())}`
        : `the most in the ${durationText(cell.end - cell.begin)} from ${timeText(cell.begin, perPixel())}; the least is ${humanBytes(cell.low)} `,
    ),
    element("table", "", ...lines),
  ];
}

function describeLane(row, x) {
  const span = row.lane.spans?.find(
    ([begin, length]) => xOf(begin) <= x + 1 && x < xOf(begin + length),
  );
  if (!span) return [];
  return [
    element(
      "table",
      "",
      element("td", "", captionOf(span)),
      element("td", "dim", durationText(span[1])),
    ),
  ];
}

const rowAt = (y) => rows.find((row) => y >= row.top && y < row.top + row.height);

function showTooltip(event) {
  const row = event.offsetX >= NAMES_WIDTH && rowAt(event.offsetY);
  const contents = row ? (row.track ? describeTrack : describeLane)(row, event.offsetX) : [];
  tooltip.replaceChildren(...contents);
  tooltip.hidden = contents.length === 0;
  const fitsRight = event.clientX + tooltip.offsetWidth + 32 < window.innerWidth;
  tooltip.style.left = `${event.clientX + (fitsRight ? 16 : -16 - tooltip.offsetWidth)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 12, window.innerHeight - tooltip.offsetHeight - 8)}px`;
}

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  const pans = event.shiftKey || event.button !== 0;
  view.drag = { from: event.offsetX, to: event.offsetX, pans };
});
canvas.addEventListener("pointermove", (event) => {
  if (!view.drag) return showTooltip(event);
  tooltip.hidden = true;
  const moved = event.offsetX - view.drag.to;
  view.drag.to = event.offsetX;
  pan(view.drag.pans ? -moved * perPixel() : 0);
});
canvas.addEventListener("pointerup", (event) => {
  if (!view.drag) return;
  const { from, to, pans } = view.drag;
  view.drag = null;
  if (!pans && Math.abs(to - from) > 4)
    return show(timeAt(Math.min(from, to)), timeAt(Math.max(from, to)));
  if (!pans) view.track = rowAt(event.offsetY)?.track?.id ?? view.track;
  showLegend();
  draw();
});
canvas.addEventListener("pointercancel", () => {
  view.drag = null;
});
canvas.addEventListener("pointerleave", () => {
  tooltip.hidden = true;
});
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("dblclick", () => show(0, data.end));
// A plain wheel scrolls the page.
canvas.addEventListener("wheel", (event) => {
  const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
  if (event.ctrlKey || event.metaKey) {
    zoom(1.004 ** event.deltaY, timeAt(event.offsetX));
  } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
    pan(sideways * perPixel());
  } else {
    return;
  }
  event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isInView = view.cursor >= view.begin && view.cursor <= view.end;
  const about = isInView ? view.cursor : (view.begin + view.end) / 2;
  const tenth = (view.end - view.begin) / 10;
  const actions = {
    w: () => zoom(0.75, about),
    s: () => zoom(4 / 3, about),
    a: () => pan(-tenth),
    d: () => pan(tenth),
  };
  actions[event.key.toLowerCase()]?.();
});
for (const button of document.querySelectorAll("[data-grouping]")) {
  button.addEventListener("click", () => {
    view.grouping = Number(button.dataset.grouping);
    showLegend();
    draw();
  });
}
for (const button of document.querySelectorAll("[data-finding]")) {
  button.addEventListener("click", () => {
    goTo(data.findings[button.dataset.finding]);
    document.getElementById("timeline").scrollIntoView();
  });
}
document.getElementById("peak").addEventListener("click", () => goTo(data.peak));
document.getElementById("whole").addEventListener("click", () => show(0, data.end));
window.addEventListener("resize", draw);
goTo(data.peak);
