"use strict";
// The script of xvrep_nb.basics.viewer. A "place" is on the shared axis; a "time" is in seconds of one recording.
const one = (selector, parent = document) => parent.querySelector(selector);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const data = JSON.parse(one("#data").textContent);
const sounds = data.sounds.map((sound, index) => ({...sound, audio: all("audio")[index]}));
const length = sounds.flatMap(sound => sound.spans).reduce((end, span) => Math.max(end, span[1]), 0);
const shortest = Math.min(1, length);
const colour = index => data.colours[index % data.colours.length];
Bokeh.logger.set_level("warn");

function unpack(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Type(bytes.buffer);
}

function element(tag, text = "", style = {}) {
  const node = document.createElement(tag);
  node.textContent = text;
  Object.assign(node.style, style);
  return node;
}

function clock(seconds, decimals = 0) {
  const [whole, fraction] = Math.max(0, seconds).toFixed(decimals).split(".");
  const two = number => String(number % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const lead = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes)}`;
  return `${lead}:${two(whole)}${fraction ? "." + fraction : ""}`;
}

// The index of the frame that is nearest to a place, or -1 well outside the frames.
function nearest(times, place) {
  const last = times.length - 1;
  const margin = last ? Math.max(times[1] - times[0], times[last] - times[last - 1]) : Infinity;
  if (place < times[0] - margin || place > times[last] + margin) return -1;
  let low = 0;
  let high = last;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (place > (times[middle] + times[middle + 1]) / 2) low = middle + 1;
    else high = middle;
  }
  return low;
}

// For each of `count` equal stretches of a range, its first frame and the one after its last.
function stretches(times, {start, end}, count) {
  return Array.from({length: count}, (_, index) => {
    const first = nearest(times, start + (end - start) * index / count);
    const next = nearest(times, start + (end - start) * (index + 1) / count);
    return first < 0 ? [0, 0] : [first, Math.max(first + 1, next < 0 ? times.length : next)];
  });
}

// ---- The player

let chosen = sounds[0];
let heardLast = chosen;
let place = 0;
let time = chosen.start;
let stopTime = Infinity;  // where a table's row or a passage of the matrix ends
let afterwards = null;  // what happens then

// Column 0 of a span is a place and column 2 a time. A time has two places if others repeat what this sound plays once.
function counterparts(sound, value, from, to) {
  const spans = sound.spans.filter(span => span[from] <= value && value < span[from + 1]);
  return spans.map(span => span[to] + (value - span[from]) * (span[to + 1] - span[to]) / (span[from + 1] - span[from]));
}

// What lies in no span goes to the start of the next, or to the end of the last.
function convert(value, from, to, near) {
  const found = counterparts(chosen, value, from, to).sort((a, b) => Math.abs(a - near) - Math.abs(b - near));
  if (found.length) return found[0];
  const later = chosen.spans.filter(span => span[from] > value);
  if (later.length) return later.reduce((a, b) => b[from] < a[from] ? b : a)[to];
  return chosen.spans.reduce((a, b) => b[from] > a[from] ? b : a)[to + 1];
}
const timeAt = place => convert(place, 0, 2, 0);
const placeAt = (time, near = place) => convert(time, 2, 0, near);
const plays = sound => counterparts(sound, Math.min(place, length - 1e-3), 0, 2).length > 0;
const now = () => chosen.start + chosen.audio.currentTime + 1e-4;  // The browser may round a start down.
const say = text => { one("#message").textContent = text; };

function play() {
  chosen.audio.play().catch(error => {
    // A pause that comes before the sound has started is no error.
    if (error.name !== "AbortError") say(`This browser does not play the sound: ${error.message}`);
  });
}

function select(sound) {
  if (sound !== chosen) chosen.audio.pause();
  heardLast = chosen;
  chosen = sound;
  all("#sounds button").forEach((button, index) => button.setAttribute("aria-pressed", sounds[index] === sound));
  drawView();
}

function moveTo(newPlace, newTime) {
  place = newPlace;
  time = newTime;
  stopTime = Infinity;
  afterwards = null;
  chosen.audio.currentTime = Math.max(0, time - chosen.start);
  say("");
  reveal();
  showCursor();
}

// Go to a place. If that is to be heard and the chosen sound lacks it, another sound takes over.
function seek(target, aloud = !chosen.audio.paused) {
  place = clamp(target, 0, length);
  const lacking = !plays(chosen) && `${chosen.name} does not play this passage.`;
  if (lacking && aloud) select([heardLast, ...sounds].find(plays) ?? chosen);
  moveTo(place, timeAt(place));
  say(lacking || "");
  if (aloud && place < length) play();
}

// Play from a time of the chosen sound.
function playTimes(start, stop = Infinity, then = null) {
  moveTo(placeAt(start, 0), start);
  stopTime = stop;
  afterwards = then;
  play();
}

function toggle() {
  if (!chosen.audio.paused) chosen.audio.pause();
  else if (place > length - 0.05) seek(0, true);
  else if (plays(chosen)) play();
  else seek(place, true);
}

function choose(index) {
  const aloud = !chosen.audio.paused;
  if (aloud) place = placeAt(now());
  select(sounds[index]);
  seek(place, aloud);
}

function follow() {
  const before = place;
  time = now();
  place = placeAt(time);
  if (one("#loop").checked && (place >= view.end - 1e-3 || chosen.audio.ended)) seek(view.start, true);
  else if (time >= stopTime || chosen.audio.ended) {
    const then = afterwards;
    stopTime = Infinity;
    afterwards = null;
    chosen.audio.pause();
    then?.();
  } else if (inView(before)) reveal();  // Whoever has dragged the view elsewhere is left there.
  showCursor();
}

let animation;
function animate() {
  cancelAnimationFrame(animation);
  one("#play").textContent = chosen.audio.paused ? "Play" : "Pause";
  if (chosen.audio.paused) return;
  follow();
  animation = requestAnimationFrame(animate);
}

// ---- The shared axis

const axis = () => new Bokeh.Range1d({start: 0, end: length, bounds: [0, length], min_interval: shortest});
const view = axis();
const span = () => view.end - view.start;
const inView = place => view.start <= place && place <= view.end;
const percent = (place, start = view.start, width = span()) => `${100 * (place - start) / width}%`;
let pixels = 1;  // of a lane, without its gutter
const gutter = () => parseInt(getComputedStyle(document.body).getPropertyValue("--gutter"));

function setView(start, width) {
  width = clamp(width, shortest, length);
  start = clamp(start, 0, length - width);
  view.setv({start, end: start + width});
}

function zoom(factor) {
  const centre = inView(place) ? place : view.start + span() / 2;
  setView(centre - span() * factor / 2, span() * factor);
}

function reveal() {
  if (!inView(place)) setView(place - span() / 10, span());
}

const STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];
function ticks(start, stop, room) {
  const step = STEPS.find(step => step * room >= stop - start) ?? STEPS.at(-1);
  const first = Math.ceil(start / step);
  const times = Array.from({length: Math.floor(stop / step) - first + 1}, (_, index) => (first + index) * step);
  return new Map(times.map(time => [time, clock(time, step < 1 ? 1 : 0)]));
}

// The ruler gives the times of the recording that is heard, so its ticks need not be evenly spaced.
function drawRuler() {
  const times = Array.from({length: 21}, (_, index) => timeAt(view.start + span() * index / 20));
  const [start, stop] = [Math.min(...times), Math.max(...times)];
  const marks = [...ticks(start, stop, pixels / 70 * Math.min(1, (stop - start) / span()))];
  const label = (text, place) => element("span", text, {left: percent(place)});
  one("#ruler").replaceChildren(...marks.flatMap(([time, text]) => counterparts(chosen, time, 2, 0).map(place => label(text, place))));
}

function showCursor() {
  one("#clock").textContent = clock(time, 1);
  one("#overview .cursor").style.left = percent(place, 0, length);
  for (const lane of lanes) {
    one(".cursor", lane.section).style.left = percent(place);
    const reading = lane.read(place).filter(Boolean).join(", ");
    if (reading !== lane.reading) lane.show(place);
    lane.reading = reading;
    if (!chosen.audio.paused && lane.box === document.activeElement) continue;  // A screen reader would never stop.
    lane.box.ariaValueNow = place.toFixed(1);
    lane.box.ariaValueText = `${clock(time, 1)} ${reading}`;
  }
}

function drawView() {
  Object.assign(one("#window").style, {left: percent(view.start, 0, length), width: percent(span(), 0, length)});
  drawRuler();
  for (const lane of lanes) lane.draw();
  showCursor();
}

// Many changes in one frame of the screen lead to one call.
function oncePerFrame(action) {
  let request;
  return () => {
    cancelAnimationFrame(request);
    request = requestAnimationFrame(action);
  };
}

function onRange(range, action) {
  range.properties.start.change.connect(action);
  range.properties.end.change.connect(action);
}

// ---- Plots

const field = name => ({field: name});
const source = (...names) => new Bokeh.ColumnDataSource({data: Object.fromEntries(names.map(name => [name, []]))});
const FONT = "system-ui, sans-serif";

// A plot that can be dragged and zoomed, and that shows the lines of `describe(x, y)` at the pointer.
function makePlot(options, dimensions, describe) {
  const plot = Bokeh.Plotting.figure({
    tools: [], toolbar_location: null, x_axis_type: null, y_axis_type: null, outline_line_color: null,
    min_border: 0, sizing_mode: "stretch_width", ...options,
  });
  const sheet = plot.quad({left: 0, right: length, bottom: -1e6, top: 1e6, color: "white", alpha: 0});
  const pan = new Bokeh.PanTool({dimensions});
  const wheel = new Bokeh.WheelZoomTool({dimensions, modifiers: {ctrl: true}, maintain_focus: false, zoom_on_axis: false});
  const tooltips = (_, {x, y}) => element("div", describe(x, y).filter(Boolean).join("\n"), {whiteSpace: "pre-line"});
  const hover = new Bokeh.HoverTool({renderers: [sheet], tooltips, point_policy: "follow_mouse"});
  plot.add_tools(pan, wheel, hover);
  plot.toolbar.setv({active_drag: pan, active_scroll: wheel});
  return plot;
}

function addAxis(plot, side, place, print) {  // `place(start, end)` gives the ticks of a range.
  const ticker = new Bokeh.CustomJSTicker({args: {place}, major_code: "return place(cb_data.start, cb_data.end)"});
  const formatter = new Bokeh.CustomJSTickFormatter({args: {print}, code: "return print(tick)"});
  const style = {axis_line_color: null, minor_tick_line_color: null, major_tick_line_color: "#888", major_tick_in: 0};
  plot.add_layout(new Bokeh.LinearAxis({ticker, formatter, major_label_text_font: FONT, ...style}), side);
  return ticker;
}

function imageLayer(plot) {
  const picture = source("image", "x", "y", "dw", "dh");
  plot.image_rgba({image: field("image"), x: field("x"), y: field("y"), dw: field("dw"), dh: field("dh"), source: picture});
  const {Uint32NDArray} = Bokeh.require("core/util/ndarray");
  return (dots, width, x, y) => {  // The first row is at the bottom.
    const image = new Uint32NDArray(dots.buffer, [dots.length / width, width]);
    picture.data = {image: [image], x: [x.start], y: [y.start], dw: [x.end - x.start], dh: [y.end - y.start]};
  };
}

// A colour such as "#0072b2" as the low three bytes of an image's dot.
const dot = hex => parseInt(hex.slice(5, 7) + hex.slice(3, 5) + hex.slice(1, 3), 16);
const swatch = (text, background) => {
  const entry = element("span", text);
  entry.prepend(element("i", "", {background}));
  return entry;
};

// ---- Lanes. Each has a plot, draws what is in view, reads a text for each row at a place, and shows its values.

function lanePlot(section, rows, describe, options = {}) {
  const height = rows * parseInt(getComputedStyle(section).getPropertyValue("--row"));
  const y_range = new Bokeh.Range1d({start: 0, end: rows});
  const rowAt = y => clamp(rows - 1 - Math.floor(y), 0, rows - 1);
  const plot = makePlot({x_range: view, y_range, height, ...options}, "width",
    (x, y) => [clock(timeAt(x), 1), ...describe(x, rowAt(y))]);
  return [plot, rowAt];
}

function curves(lane, section) {
  const times = unpack(lane.times, Float32Array);
  const values = unpack(lane.values, Float32Array);
  const rows = lane.rows.map((_, row) => values.subarray(row * times.length, (row + 1) * times.length));
  const height = value => lane.log ? Math.log2(value) : value;
  const read = place => rows.map((row, index) => {
    const value = row[nearest(times, place)];
    return `${lane.rows[index]} ${Number.isFinite(value) ? `${value.toFixed(lane.decimals)} ${lane.unit}` : "–"}`.trim();
  });
  const [plot] = lanePlot(section, 1, read, {height: lane.height, background_fill_color: "#f7f7f7"});
  const valueAt = y => lane.log ? 2 ** y : y;
  const round = new Bokeh.BasicTicker({desired_num_ticks: Math.floor(lane.height / 30)});
  const marks = (start, end) => {
    const [low, high] = [0.05, 0.95].map(share => valueAt(start + share * (end - start)));
    return round.get_ticks(low, high).major.filter(value => low <= value && value <= high).map(height);
  };
  const ticker = addAxis(plot, "left", marks, y => `${+valueAt(y).toPrecision(6)}`);
  plot.add_layout(new Bokeh.Grid({dimension: 1, ticker, grid_line_color: "#ddd"}));
  const lines = rows.map((_, row) => plot.line(field("x"), field("y"), {
    source: source("x", "y"), line_color: colour(row), line_width: 1.5, line_join: "round",
  }));

  function outline(row, first, last) {  // The lowest and the highest frame of each pixel, so that no peak is lost
    const step = Math.ceil((last - first) / pixels);
    const frames = [];
    for (let start = first; start < last; start += step) {
      let low = start;
      let high = start;
      for (let frame = start; frame < Math.min(start + step, last); frame++) {
        if (row[frame] < row[low] || isNaN(row[low])) low = frame;
        if (row[frame] > row[high] || isNaN(row[high])) high = frame;
      }
      frames.push(Math.min(low, high), Math.max(low, high));
    }
    return {x: frames.map(frame => times[frame]), y: frames.map(frame => height(row[frame]))};
  }

  function fitAxis(heights) {
    const [low, high] = lane.limits?.map(height) ?? [Math.min(...heights), Math.max(...heights)];
    if (!Number.isFinite(high - low)) return;
    const margin = Math.max(0.08 * (high - low), lane.log ? 0.02 : 10 ** -lane.decimals);
    plot.y_range.setv({start: low - margin, end: high + margin});
  }

  function draw() {
    const [first, last] = [view.start, view.end].map(end => nearest(times, clamp(end, times[0], times.at(-1))));
    lines.forEach((line, row) => {
      line.data_source.data = outline(rows[row], Math.max(0, first - 1), Math.min(last + 2, times.length));
      const behind = lane.by_sound && sounds[row] !== chosen;
      line.glyph.setv({line_alpha: behind && rows.length > 3 && row ? 0.3 : 0.9, line_width: behind ? 1 : 1.8});
    });
    fitAxis(lines.flatMap(line => line.data_source.data.y).filter(Number.isFinite));
  }

  const show = place => one(".readout", section).replaceChildren(...read(place).map((text, row) => swatch(text, colour(row))));
  return {plot, draw, read, show};
}

function activity(lane, section) {
  const UNKNOWN = 255;
  const times = unpack(lane.times, Float32Array);
  const heard = unpack(lane.values, Uint8Array);
  const written = lane.written && unpack(lane.written, Uint8Array);
  const families = [...new Set(lane.families)];
  const names = all(".names div", section);
  const at = (values, row, place) => {
    const frame = nearest(times, place);
    return !values || frame < 0 ? UNKNOWN : values[row * times.length + frame];
  };
  const number = value => value === UNKNOWN ? "–" : `${value}%`;
  const inScore = (row, place) => ({0: ", rests in the score", 100: ", written"})[at(written, row, place)] ?? "";
  const read = place => lane.rows.map((name, row) => `${name} ${number(at(heard, row, place))}${inScore(row, place)}`);
  const [plot] = lanePlot(section, lane.rows.length, (place, row) => [read(place)[row]]);
  const paint = imageLayer(plot);
  if (families[0]) one(".readout", section).append(...families.map((family, index) => swatch(family, colour(index))));

  function mean(values, row, [first, last]) {
    let sum = 0;
    for (let frame = row * times.length + first; frame < row * times.length + last; frame++) {
      if (values[frame] !== UNKNOWN) sum += values[frame];
    }
    return sum / 100 / Math.max(1, last - first);
  }

  function draw() {  // A row is ten dots high: a gap, what is written, and what is heard.
    const columns = stretches(times, view, pixels);
    const dots = new Uint32Array(10 * lane.rows.length * columns.length);
    lane.rows.forEach((_, row) => {
      const base = 10 * (lane.rows.length - 1 - row);
      const tint = dot(colour(families.indexOf(lane.families[row])));
      columns.forEach((frames, column) => {
        const shade = tint | (12 + 243 * mean(heard, row, frames)) << 24;
        for (let y = written ? 3 : 1; y < 10; y++) dots[(base + y) * columns.length + column] = shade;
        if (written) dots[(base + 2) * columns.length + column] = 255 * mean(written, row, frames) << 24;
      });
    });
    paint(dots, columns.length, view, plot.y_range);
  }

  const show = place => names.forEach((name, row) => {
    const value = at(heard, row, place);
    one("b", name).textContent = number(value);
    name.classList.toggle("active", value > 50 && value !== UNKNOWN);
    name.classList.toggle("written", at(written, row, place) === 100);
  });
  return {plot, draw, read, show};
}

const PALE = ["#a6cfe8", "#f5bf94", "#9fdcc3", "#ebc0d8", "#b7aee4", "#f3dc6b", "#d9c3a5", "#c5e39b", "#f2a9a9"];
function intervals(lane, section) {
  const {items, measures} = lane;
  const groups = [...Map.groupBy(items.filter(item => !item.doubtful), item => item.label)];
  if (groups.length > PALE.length) groups.sort((a, b) => b[1].length - a[1].length);  // The rarest stay grey.
  const labels = [...lane.legend, ...groups.map(([label]) => label)];
  const fills = lane.legend.length ? PALE.slice(4) : PALE;  // With a legend, none is the colour of the first sounds.
  one(".heading p", section).prepend(...lane.legend.map((label, index) => swatch(label, fills[index])));
  for (const [index, item] of items.entries()) {
    item.mark = item.start === item.stop;
    item.y = lane.rows.length - lane.rows.indexOf(item.row) - 0.5;
    item.fill = measures ? ["#f4f4f4", "#e6e6e6"][index % 2] : fills[labels.indexOf(item.label)] ?? "#ddd";
  }
  const at = (place, row) => {
    const reach = item => item.mark ? 6 * span() / pixels : 0;
    const near = items.filter(item => item.row === lane.rows[row] && item.start - reach(item) <= place && place < item.stop + reach(item));
    return near.sort((a, b) => Math.abs(a.start - place) - Math.abs(b.start - place))[0];
  };
  const read = place => lane.rows.map((name, row) => at(place, row) && `${name && name + ": "}${at(place, row).detail}`);
  const [plot, rowAt] = lanePlot(section, lane.rows.length, (place, row) => [read(place)[row]]);
  const boxes = source("left", "right", "y", "fill", "line");
  const marks = source("x", "y");
  const texts = source("x", "y", "text");
  plot.hbar({
    left: field("left"), right: field("right"), y: field("y"), height: 0.9, source: boxes,
    fill_color: field("fill"), line_color: field("line"),
  });
  const {glyph} = plot.scatter(field("x"), field("y"), {source: marks, marker: "inverted_triangle", color: "#d55e00", line_color: null});
  plot.text(field("x"), field("y"), field("text"), {
    source: texts, x_offset: 3, text_baseline: "middle", text_font: FONT, text_font_size: "13px", text_color: "#1c1c1c",
  });
  const pen = element("canvas").getContext("2d");
  pen.font = `13px ${FONT}`;
  const needs = item => (pen.measureText(item.label).width + 5) * span() / pixels;
  const left = item => Math.max(item.start, view.start);

  function numbered(visible) {  // Every first, second, fifth... measure, as far as their numbers have room
    const step = [1, 2, 5, 10, 20, 50, 100].find(step => visible.length / step <= pixels / 36) ?? 200;
    let free = view.start;
    return visible.filter(item => {
      if (item.start < free || item.start + needs(item) > view.end || step > 1 && parseInt(item.label) % step !== 0) return false;
      free = item.start + needs(item);
      return true;
    });
  }

  function draw() {
    const visible = items.filter(item => item.stop >= view.start && item.start <= view.end);
    const long = visible.filter(item => !item.mark);
    const points = visible.filter(item => item.mark);
    const wide = item => (item.stop - item.start) * pixels > 4 * span();
    const named = measures ? numbered(long) : long.filter(item => wide(item) && left(item) + needs(item) <= Math.min(item.stop, view.end));
    boxes.data = {
      left: long.map(item => item.start), right: long.map(item => item.stop), y: long.map(item => item.y),
      fill: long.map(item => (measures || item.doubtful) && !wide(item) ? "#eee" : item.doubtful ? "white" : item.fill),
      line: long.map(item => measures || !wide(item) ? null : item.doubtful ? "#aaa" : "white"),
    };
    glyph.size = clamp(pixels / points.length / 2, 4, 10);
    marks.data = {x: points.map(item => item.start), y: points.map(item => item.y)};
    const bar = item => measures && !wide(item) ? "▏" : "";
    texts.data = {x: named.map(left), y: named.map(item => item.y), text: named.map(item => bar(item) + item.label)};
  }

  const show = place => { one(".readout", section).textContent = read(place).filter(Boolean).join("; "); };
  const itemAt = (place, y) => y === undefined ? lane.rows.map((_, row) => at(place, row)).find(Boolean) : at(place, rowAt(y));
  return {plot, draw, read, show, items, measures, itemAt};
}

function zoomTo(item) {
  if (item) setView(item.start - (item.mark ? 10 : 0), item.stop - item.start || 20);
}

function laneKey(lane, key) {
  const step = Math.min(5, span() / 20);
  const ahead = lane.items ? lane.items.find(item => item.start > place + 1e-3)?.start ?? place : place + step;
  const slack = chosen.audio.paused ? 1e-3 : 0.5;  // While it plays, the start that was just passed is not "the last".
  const back = lane.items ? lane.items.findLast(item => item.start < place - slack)?.start ?? 0 : place - step;
  const page = span() / (span() < length ? 1 : 10);
  const targets = {
    ArrowLeft: back, ArrowDown: back, ArrowRight: ahead, ArrowUp: ahead,
    PageDown: place - page, PageUp: place + page, Home: 0, End: length,
  };
  if (key in targets) seek(targets[key]);
  else if (key === "Enter") zoomTo(lane.itemAt?.(place));
  else return false;
  return true;
}

function onKey(target, handle) {
  target.addEventListener("keydown", event => {
    if (!(event.altKey || event.ctrlKey || event.metaKey) && handle(event.key, event.target)) event.preventDefault();
  });
}

const lanes = all(".lane").map((section, index) => {
  const content = data.lanes[index];
  const lane = {section, box: one(".plot", section), ...{curves, activity, intervals}[content.kind](content, section)};
  lane.box.ariaValueMax = length.toFixed(1);
  lane.box.style.height = `${lane.plot.height}px`;
  lane.plot.on_event("tap", {execute({x, y}) {
    lane.box.focus({preventScroll: true});
    const item = lane.itemAt?.(x, y);
    if (inView(x)) seek(item?.mark ? item.start - 2 : item?.start ?? x, true);  // A mark starts early, to hear the change.
  }});
  lane.plot.on_event("doubletap", {execute: ({x, y}) => zoomTo(lane.itemAt?.(x, y))});
  onKey(lane.box, key => laneKey(lane, key));
  return lane;
});

// ---- Panels

const SHADES = ["#fcfdbf", "#fec488", "#fc8961", "#e75263", "#b73779", "#832681", "#51127c", "#1d1147", "#000004"].map(dot);
const PALETTE = Array.from({length: 256}, (_, index) => {
  const position = index / 256 * (SHADES.length - 1);
  const [low, high] = SHADES.slice(Math.floor(position));
  const mix = shift => (low >> shift & 255) * (1 - position % 1) + (high >> shift & 255) * (position % 1) << shift;
  return mix(0) | mix(8) | mix(16) | 255 << 24;
});

function matrix(panel, section) {
  const times = unpack(panel.times, Float32Array);
  const values = unpack(panel.values, Int8Array);
  const scales = unpack(panel.scales, Float32Array);
  const size = scales.length;
  const box = one(".plot", section);
  const buttons = all("button", section);
  const ranges = [axis(), axis()];

  function meanVector([first, last]) {
    const mean = new Float32Array(size);
    for (let frame = first; frame < last; frame++) {
      for (let d = 0; d < size; d++) mean[d] += values[frame * size + d] * scales[d] / (last - first);
    }
    return mean;
  }
  function product(a, b) {
    let sum = 0;
    for (let d = 0; d < size; d++) sum += a[d] * b[d];
    return Math.min(sum, 1);
  }
  const vectorAt = place => meanVector(stretches(times, {start: place, end: place}, 1)[0]);
  const describe = (x, y) => [`${clock(x, 1)} and ${clock(y, 1)}`, `similarity ${product(vectorAt(x), vectorAt(y)).toFixed(2)}`];
  const options = {x_range: ranges[0], y_range: ranges[1], sizing_mode: "stretch_both", min_border_left: 52, min_border_top: 6};
  const plot = makePlot(options, "both", describe);
  const marks = (start, end) => [...ticks(start, end, Math.min(pixels / 60, 7, end - start)).keys()];
  for (const side of ["below", "left"]) addAxis(plot, side, marks, time => clock(time));
  const paint = imageLayer(plot);
  const cross = source("x", "y");
  plot.scatter(field("x"), field("y"), {source: cross, marker: "circle_cross", size: 16, fill_color: null, line_color: "#00c8ff", line_width: 2});

  function draw() {
    const [across, up] = ranges.map(range => stretches(times, range, 450).map(meanVector));
    const cells = new Float32Array(across.length * up.length);
    up.forEach((b, row) => across.forEach((a, column) => { cells[row * across.length + column] = product(a, b); }));
    const sample = cells.filter((_, index) => index % 11 === 0).sort();
    const high = sample.at(-1);
    const low = Math.min(sample[Math.floor(sample.length / 50)], high - 0.02);
    const dots = new Uint32Array(cells.length).map((_, index) => PALETTE[clamp(Math.round(255 * (cells[index] - low) / (high - low)), 0, 255)]);
    paint(dots, across.length, ...ranges);
    one(".scale", section).textContent = `Similarity: light ${low.toFixed(2)}, dark ${high.toFixed(2)}`;
  }

  const PASSAGE = 5;  // seconds
  let pair = null;
  function mark(...places) {
    pair = places.map((place, index) => clamp(place, ranges[index].start, ranges[index].end));
    cross.data = {x: [pair[0]], y: [pair[1]]};
    buttons.forEach((button, index) => {
      button.disabled = false;
      button.textContent = `${["Across", "Up"][index]}: ${clock(pair[index])}`;
    });
  }
  function hear(index, then = null) {
    playTimes(timeAt(pair[index]), then ? timeAt(pair[index] + PASSAGE) : Infinity, then);
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
  }
  const hearBoth = () => hear(0, () => hear(1, () => {}));
  buttons.forEach((button, index) => button.addEventListener("click", () => hear(index)));
  plot.on_event("tap", {execute({x, y}) {
    mark(x, y);
    hearBoth();
  }});
  onKey(box, key => {
    const move = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1], Enter: [0, 0]}[key];
    if (!move) return false;
    mark(...ranges.map((range, index) => (pair?.[index] ?? place) + move[index] * (range.end - range.start) / 50));
    if (key === "Enter") hearBoth();
    return true;
  });

  // It takes longer to draw than a lane, so it waits until a drag or a zoom has come to rest.
  let timer;
  const atRest = action => () => {
    clearTimeout(timer);
    timer = setTimeout(action, 100);
  };
  for (const range of ranges) onRange(range, atRest(draw));
  onRange(view, () => { for (const range of ranges) range.setv({start: view.start, end: view.end}); });
  draw();
  return [{plot, box}];
}

function table(panel, section) {
  all("button", section).forEach((button, row) => button.addEventListener("click", () => {
    select(sounds[panel.sounds?.[row] ?? 0]);
    playTimes(panel.starts[row], panel.stops?.[row]);
  }));
  return [];
}

const panels = all(".panel").flatMap((section, index) => ({matrix, table})[data.panels[index].kind](data.panels[index], section));

// ---- The controls

// A time such as 1:02 or 62.5 s, or a measure's number. Asking again goes to the measure's next turn.
function goTo(text) {
  const measures = lanes.find(lane => lane.measures)?.items;
  const turns = measures?.filter(item => item.label === text) ?? [];
  const parts = text.replace(/\s*s$/, "").split(":");
  const time = parts.reduce((seconds, part) => 60 * seconds + Number(part), 0);
  const end = Math.max(...chosen.spans.map(span => span[3]));
  if (turns.length) seek((turns.find(item => item.start > place) ?? turns[0]).start);
  else if (measures && /^\d+$/.test(text)) say(`There is no measure ${text} here.`);
  else if (text && time >= 0 && time <= end) moveTo(placeAt(time), time);
  else say(`Type a time up to ${clock(Math.floor(end))}${measures ? ", or a measure's number" : ""}.`);
}

one("#go").placeholder = lanes.some(lane => lane.measures) ? "1:02 or 17" : "1:02";
one("#go").addEventListener("keydown", event => { if (event.key === "Enter") goTo(event.target.value.trim()); });
one("#play").addEventListener("click", toggle);
one("#zoom-in").addEventListener("click", () => zoom(1 / 2));
one("#zoom-out").addEventListener("click", () => zoom(2));
one("#zoom-all").addEventListener("click", () => setView(0, length));
all("#sounds button").forEach((button, index) => {
  one("i", button).style.background = colour(index);
  button.addEventListener("click", () => choose(index));
});
for (const name of ["pointerdown", "pointermove"]) {
  one("#overview").addEventListener(name, event => {
    if (!event.buttons) return;
    const box = event.currentTarget.getBoundingClientRect();
    event.currentTarget.setPointerCapture(event.pointerId);
    setView(length * (event.clientX - box.left) / box.width - span() / 2, span());
  });
}
onKey(document, (key, target) => {
  if (target.matches("#go") || key === " " && target.matches("button, input, summary")) return false;
  if (key === " ") toggle();
  else if (key === "+" || key === "=") zoom(1 / 2);
  else if (key === "-") zoom(2);
  else if (key === "0") setView(0, length);
  else if (/^[1-9]$/.test(key) && key <= sounds.length) choose(key - 1);
  else return false;
  return true;
});
for (const {audio} of sounds) {
  for (const name of ["play", "pause"]) audio.addEventListener(name, animate);
  // A page in the background gets no frames, and still has to stop or to loop.
  audio.addEventListener("timeupdate", () => { if (audio === chosen.audio && !audio.paused) follow(); });
  audio.addEventListener("ended", () => { if (audio === chosen.audio) follow(); });
}

function fit() {
  pixels = Math.max(1, one("#ruler").clientWidth);
  for (const lane of lanes) lane.plot.min_border_left = gutter();
  drawView();
}
onRange(view, oncePerFrame(drawView));
addEventListener("resize", oncePerFrame(fit));
fit();
choose(0);

const plots = [...lanes, ...panels];
const drawing = new Bokeh.Document({roots: plots.map(({plot}) => plot)});
Bokeh.embed.add_document_standalone(drawing, document.body, plots.map(({box}) => box)).then(views => {
  // Bokeh takes every touch, which would leave a phone nowhere to scroll the page.
  for (const {plot} of plots) views.get(plot).canvas_view.events_el.style.touchAction = "pan-y";
  document.body.dataset.ready = "";
});
