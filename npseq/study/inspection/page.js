// Draws the data of views.py. Text enters the page only as text nodes, never as markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const { texts } = data;

// ---- Numbers and colours

/** The rows of a matrix that came as float16: a sign, five bits of exponent and ten of fraction. */
function unpack({ columns, halves }) {
  const bytes = atob(halves);
  const values = new Float32Array(bytes.length / 2).map((_, i) => {
    const bits = bytes.charCodeAt(2 * i) | (bytes.charCodeAt(2 * i + 1) << 8);
    const exponent = (bits >> 10) & 31;
    const size = (((bits & 1023) + (exponent ? 1024 : 0)) * (1 << (exponent || 1))) / 2 ** 25;
    return bits >> 15 ? -size : size;
  });
  const row = (_, i) => values.subarray(i * columns, (i + 1) * columns);
  return Array.from({ length: values.length / columns }, row);
}

const largest = (values) => values.reduce((top, x) => Math.max(top, Math.abs(x)), 0);
const signed = (x) => (x < 0 ? "−" : "+") + Math.abs(x).toFixed(2);
const percent = (p) => (p > 0 && p < 0.001 ? "<0.1%" : `${(100 * p).toFixed(1)}%`);

// Blue and orange stay apart for colour-blind readers, on a light page and on a dark one.
const BLUE = [30, 125, 240];
const ORANGE = [235, 110, 10];
const hue = (x) => (x < 0 ? ORANGE : BLUE);
const colour = (x) => `rgba(${hue(x)}, ${0.7 * Math.min(Math.abs(x), 1)})`;

// ---- Pieces that the sections share

function make(tag, className = "", ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/** Shows a section, and returns a function that finds its parts. */
function section(id) {
  const node = document.getElementById(id);
  node.hidden = false;
  return (name) => node.querySelector(name);
}

const visible = (text) => text.replace(/^\s|[\0-\x1f]/g, (blank) => (blank === "\n" ? "↵" : "␣"));
const quoted = (token) => `“\u2068${visible(token.text)}\u2069”`;

/** Tokens in lines, with the pieces of a word kept together. */
function typeset(tokens) {
  const node = make("div", "strip");
  const chips = tokens.map((token) => {
    const kind = token.text.trim() ? token.kind : `${token.kind} blank`;
    const chip = make("span", "token", make("span", kind, visible(token.text)));
    if (!token.joined || !node.lastChild?.matches(".word")) node.append(make("span", "word"));
    node.lastChild.append(chip);
    if (token.text === "\n" && token.kind !== "special") node.append(make("span", "break"));
    return chip;
  });
  if (/^[^\p{L}]*[\p{sc=Arabic}\p{sc=Hebrew}]/u.test(tokens.at(tokens.length >> 1).text)) {
    node.dir = "rtl";
  }
  return { node, chips };
}

function legend(from, low, to, high) {
  const ramp = make("i");
  const stops = from * to < 0 ? [from, from / 1e3, to / 1e3, to] : [from || to / 1e3, to];
  const places = stops.length > 2 ? [0, 50, 50, 100] : [0, 100];
  const steps = stops.map((x, i) => `${colour(x)} ${places[i]}%`);
  ramp.style.background = `linear-gradient(to right, ${steps})`;
  return make("span", "legend", low, ramp, high);
}

/**
 * A text to point at, by mouse, finger or keyboard, with a readout and a legend under it.
 * `onPoint` gets the index of the token, or `rest` when there is none.
 */
function strip(place, tokens, label, onPoint = () => {}, rest = null) {
  const { node, chips } = typeset(tokens);
  const readout = make("span", "readout");
  const key = make("span");
  let kept = null;
  let pointed = rest;
  let describe = () => "";

  function show() {
    chips.forEach((chip, i) => chip.classList.toggle("pointed", i === pointed));
    readout.textContent = pointed === null ? "" : `${quoted(tokens[pointed])} ${describe(pointed)}`;
  }
  function point(i) {
    pointed = i ?? kept ?? rest;
    onPoint(pointed);
    show();
  }
  function keep(i) {
    kept = i;
    chips.forEach((chip, j) => {
      chip.tabIndex = j === (i ?? rest ?? 0) ? 0 : -1;
      chip.ariaSelected = j === i;
    });
  }

  Object.assign(node, { role: "listbox", ariaLabel: label, ariaOrientation: "horizontal" });
  readout.ariaLive = "polite";
  node.onpointerleave = () => point(null);
  chips.forEach((chip, i) => {
    const choose = (j) => (keep(j), point(j));
    chip.role = "option";
    chip.onpointerenter = () => point(i);
    chip.onfocus = () => chip.matches(":focus-visible") && choose(i);
    chip.onclick = () => choose(kept === i ? null : i);
    chip.onkeydown = (event) => {
      const ahead = node.dir === "rtl" ? -1 : 1;
      const moves = {
        ArrowRight: i + ahead,
        ArrowLeft: i - ahead,
        ArrowDown: i + 1,
        ArrowUp: i - 1,
      };
      const next = { ...moves, Home: 0, End: chips.length - 1, Enter: i, " ": i }[event.key];
      if (event.key === "Escape") choose(null);
      if (next === undefined) return;
      event.preventDefault();
      if (chips[next]) (chips[next].focus(), choose(next));
    };
  });
  keep(null);
  place.replaceChildren(node, make("div", "under", readout, key));

  /** Colours the tokens by shades from −1 to 1. */
  function paint(shade, description, newLegend) {
    if (shade) chips.forEach((chip, i) => (chip.style.backgroundColor = colour(shade(i))));
    describe = description;
    key.replaceChildren(newLegend);
    show();
  }
  return { chips, paint, point };
}

/** A pixel for each number, which the style sheet enlarges. `topOf` a row gets the full colour. */
function picture(rows, topOf) {
  const canvas = Object.assign(make("canvas"), { width: rows[0].length, height: rows.length });
  const image = new ImageData(canvas.width, canvas.height);
  rows.forEach((row, i) => {
    const top = topOf(row) || 1;
    row.forEach((x, j) => {
      const at = 4 * (i * row.length + j);
      image.data.set(hue(x), at);
      image.data[at + 3] = 0.7 * 255 * Math.min(Math.abs(x) / top, 1);
    });
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** Radio buttons, of which the first is chosen at once. A single one is not shown. */
function chooser(place, name, labels, onChoose, first = 0) {
  const inputs = labels.map((_, i) =>
    Object.assign(make("input"), { type: "radio", name, onchange: () => onChoose(i) }),
  );
  const options = labels.map((label, i) => make("label", "", inputs[i], ...[label].flat()));
  const group = Object.assign(make("fieldset", "", ...options), { ariaLabel: name });
  group.hidden = labels.length < 2;
  place.replaceChildren(group);
  inputs[first].checked = true;
  onChoose(first);
  return inputs;
}

// ---- The sections

function showAnswer(onPoint) {
  const find = section("answer");
  const { task, outputs } = data;
  const last = outputs.length - 1;

  function showChoices(i) {
    const { choices, p, chosen } = outputs[i];
    const rows = choices.map((choice, n) => {
      const bar = make("span", "bar");
      bar.style.width = `${100 * p[n]}%`;
      if (n === chosen) bar.style.background = `rgb(${BLUE})`;
      const name = Object.assign(make("span", "", visible(choice)), { title: choice });
      const parts = [name, make("span", "track", bar), make("span", "", percent(p[n]))];
      return make("div", n === chosen ? "choice chosen" : "choice", ...parts);
    });
    const token = quoted(texts.output[i]);
    const caption = {
      classify: "The likeliest labels",
      tag: `The likeliest tags of ${token}`,
      lm: i === last ? "The likeliest next tokens" : `The likeliest in place of ${token}`,
      translate: `The likeliest in place of ${token}`,
    }[task];
    find(".choices").replaceChildren(make("p", "caption", caption), ...rows);
  }

  const read = task === "lm" ? outputs.slice(0, -1) : outputs;
  const mean = (read.reduce((sum, { bits }) => sum + bits, 0) / read.length).toFixed(2);
  const [headline, note] = {
    classify: [texts.output[0].text, `with a probability of ${percent(2 ** -outputs[0].bits)}`],
    tag: [
      "",
      "Point at a word to see its other tags. The best sequence of tags is chosen, so a word may not get its own likeliest.",
    ],
    lm: [`Next: ${quoted(texts.output[last])}`, `The text's surprise is ${mean} bits a token.`],
    translate: [data.answer || "(nothing)", `Its surprise is ${mean} bits a token.`],
  }[task];
  const hint =
    task === "lm" || task === "translate" ? " Point at one to see the alternatives." : "";
  find(".headline").textContent = headline;
  find(".headline").classList.toggle("long", headline.length > 50);
  find(".note").textContent = note + hint;
  if (task === "classify") return (showChoices(0), onPoint(null));

  // With none chosen, show the next token, or else the output that the model doubts most.
  const doubted = outputs.reduce((at, { bits }, i) => (bits > outputs[at].bits ? i : at), 0);
  const point = (i) => (showChoices(i ?? doubted), onPoint(i));
  const rest = { lm: last, tag: doubted, translate: null }[task];
  const text = strip(find(".text"), texts.output, "The answer", point, rest);
  const top = task === "tag" ? 2 : 10;
  text.paint(
    (i) => -outputs[i].bits / top,
    (i) => `${percent(2 ** -outputs[i].bits)}, or ${outputs[i].bits.toFixed(1)} bits`,
    legend(0, task === "tag" ? "sure" : "expected", -1, `${top} bits of surprise`),
  );
  if (task === "lm") text.chips[last].classList.add("next");
  if (task === "tag") {
    outputs.forEach(({ choices, chosen }, i) => {
      const tag = choices[chosen];
      text.chips[i].append(make("small", tag === "O" ? "outside" : "", tag));
    });
  }
  text.point(null);
}

/** Returns a function that shows what mattered to one output, or to all of them. */
function showMattered() {
  const find = section("mattered");
  const [overall] = unpack(data.mattered);
  const each = data.matteredToEach && unpack(data.matteredToEach);
  const text = strip(find(".text"), texts.input, "What mattered");
  find(".note").textContent =
    `How far the answer's log-odds fall if the model reads ${data.blank} in place of each token.` +
    (each ? "" : " To save time this is estimated from the gradient, and is rough.");

  return (output) => {
    const i = each ? output : null;
    const falls = i === null ? overall : each[i];
    const top = largest(falls) || 1;
    let subject = { tag: "all the tags", translate: "the whole translation" }[data.task];
    if (i !== null || !subject) subject = quoted(texts.output.at(i ?? -1));
    if (i !== null && data.task === "tag") subject = `the tag of ${subject}`;
    find(".subject").textContent = `to ${subject}`;
    text.paint(
      (j) => falls[j] / top,
      (j) => (texts.input[j].kind === "special" ? "is never hidden" : signed(falls[j])),
      legend(-1, `against ${signed(-top)}`, 1, `${signed(top)} for`),
    );
  };
}

function showAlignment() {
  const find = section("alignment");
  if (!data.alignment) {
    find(".note").textContent = "This model has no attention. Give it a shorter text to see one.";
    return;
  }
  const weights = unpack(data.alignment.weights);
  const how = {
    attention: "the attention that it paid to the source",
    heads: "the attention that it paid to the source, averaged over the last layer's heads",
    hiding:
      "its share of the fall as each source token is hidden, since this model has no attention",
  }[data.alignment.by];
  find(".note").textContent = `A row for each token that was written: ${how}. Point at a square to read it.`;

  const top = largest(weights.map(largest)) || 1;
  const canvas = picture(weights, () => top);
  const labelled = Math.max(canvas.width, canvas.height) <= 60;
  const cell = labelled ? 20 : Math.max(1, Math.floor(640 / Math.max(canvas.width, canvas.height)));
  const label = ({ text }) => make("span", text.length > 1 ? "turned" : "", visible(text));
  const labels = (name, tokens) => make("div", name, ...(labelled ? tokens.map(label) : []));
  const parts = [make("div"), labels("columns", texts.input), labels("rows", texts.output), canvas];
  const matrix = make("div", "matrix", ...parts);
  matrix.style.setProperty("--cell", `${cell}px`);
  canvas.style.width = `${cell * canvas.width}px`;
  Object.assign(canvas, { role: "img", ariaLabel: "The alignment" });

  const readout = make("span", "readout");
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const [i, j] = [Math.floor(offsetY / cell), Math.floor(offsetX / cell)];
    if (weights[i]?.[j] === undefined) return;
    const pair = `${quoted(texts.output[i])} from ${quoted(texts.input[j])}`;
    readout.textContent = `${pair} ${percent(weights[i][j])}`;
  };
  const scroll = Object.assign(make("div", "scroll", matrix), { tabIndex: 0 });
  find(".map").append(scroll, make("div", "under", readout, legend(0, "0%", 1, percent(top))));
}

function showPhrases() {
  const find = section("phrases");
  const top = largest(data.phrases.map(({ push }) => push));
  for (const { span, push, filters } of data.phrases) {
    const { node, chips } = typeset(texts.input.slice(...span));
    chips.forEach((chip) => (chip.style.backgroundColor = colour(push / top)));
    const more = filters.length > 3 ? ` and ${filters.length - 3} more` : "";
    const numbers = make("td", "filters", filters.slice(0, 3).join(", ") + more);
    find("tbody").append(
      make("tr", "", make("td", "", node), make("td", "push", signed(push)), numbers),
    );
  }
  const key = legend(-1, `against ${signed(-top)}`, 1, `${signed(top)} for`);
  find("table").after(make("div", "under", make("span"), key));
}

function showAttention() {
  const find = section("attention");
  const titles = data.attention.map(({ title }) => title);
  chooser(find(".kinds"), "kind of attention", titles, (kind) => {
    const { queries, keys, layers } = data.attention[kind];
    const heads = layers.flat().map(unpack);
    const count = layers[0].length;
    const isSelf = queries === keys; // then one text both attends and is attended to
    const start = isSelf ? Math.max(texts[queries].length - 2, 0) : 0;
    let [head, query] = [0, start];

    function paint() {
      const weights = heads[head][query];
      const top = largest(weights) || 1;
      const ranked = [...weights.keys()].sort((i, j) => weights[j] - weights[i]).slice(0, 3);
      const shares = ranked
        .filter((j) => weights[j])
        .map((j) => `${quoted(texts[keys][j])} ${percent(weights[j])}`);
      const summary = () => `attends to ${shares.join(", ") || "nothing"}`;
      const share = (j) => `gets ${percent(weights[j])} from ${quoted(texts[queries][query])}`;
      const key = legend(0, "0%", 1, `${percent(top)} of the attention`);
      asking.paint(null, summary, "");
      attended.paint((j) => weights[j] / top, isSelf ? summary : share, key);
    }
    const point = (i) => ((query = i), paint());
    const asking = strip(find(".queries"), texts[queries], "The token that attends", point, start);
    const attended = isSelf ? asking : strip(find(".text"), texts[keys], "What it attends to");
    find(".text").hidden = isSelf;

    const labels = heads.map((weights, n) => [
      picture(weights, largest),
      make("span", "", layers.length > 1 ? `layer ${Math.floor(n / count)} ` : ""),
      make("span", "", `head ${n % count}`),
    ]);
    find(".heads").style.setProperty("--heads", count);
    chooser(find(".heads"), "head", labels, (n) => ((head = n), paint()));
    find(".note").textContent =
      (heads.length > 1
        ? "Choose a head: its picture has a row for each token that attends. "
        : "") + `Point at a token ${isSelf ? "" : "of the translation "}to see what it attends to.`;
  });
}

function showRecurrent() {
  const find = section("recurrent");
  let chosen = 0; // the gate or state, which stays chosen from layer to layer

  function showUnits(layer, { name, title, units, values }) {
    const rows = unpack(values);
    // A gate seldom uses all of 0 to 1, so its colours span its own range. A state's centre on 0.
    const isGate = name.startsWith("Gamma");
    const shifted = rows.map((row) => {
      const low = isGate ? Math.min(...row) : 0;
      return row.map((x) => x - low);
    });
    const text = strip(find(".text"), texts[layer.text], title);
    const menu = make("select", "", ...units.map((unit) => make("option", "", unit)));
    let buttons = [];

    function paint(n) {
      const [row, top] = [rows[n], largest(shifted[n])];
      const key = isGate
        ? legend(0, Math.min(...row).toFixed(3), 1, Math.max(...row).toFixed(3))
        : legend(-1, signed(-top), 1, signed(top));
      const value = (i) => `${title} of unit ${units[n]}: ${signed(row[i])}`;
      text.paint((i) => shifted[n][i] / (top || 1), value, key);
      menu.selectedIndex = n;
      buttons.forEach((button, i) => (button.checked = i === n));
    }
    const labels = shifted
      .slice(0, 8)
      .map((row, n) => [make("span", "", `unit ${units[n]}`), picture([row], largest)]);
    buttons = chooser(find(".units"), "unit", labels, paint);
    menu.onchange = () => paint(menu.selectedIndex);
    const order = "First come the units that vary most over this text and sway the answer most. ";
    const range = units.length < layer.size ? `the first ${units.length} of` : "all";
    const all = make("label", "", `Or choose among ${range} ${layer.size}: `, menu);
    find(".units").prepend(make("p", "note", order, all));
  }

  function showGradient(layer, name) {
    const state = name in layer.gradients ? name : Object.keys(layer.gradients)[0];
    const norms = layer.gradients[state];
    const logs = norms.filter(Boolean).map(Math.log10);
    const high = logs.length ? Math.max(...logs) : 0;
    const low = Math.min(high - 1, ...logs) - 0.1;
    const size = (x) => (x >= 0.001 && x < 100 ? x.toPrecision(2) : x.toExponential(1));
    const text = strip(find(".gradient"), texts[layer.text], "The gradient");
    find(".gradient").style.setProperty("--bar", colour(1));
    text.chips.forEach((chip, i) => {
      const share = Math.max((Math.log10(norms[i]) - low) / (high - low), 0);
      chip.style.setProperty("--height", `${2 * share}rem`);
    });
    const scale = `the bars run from ${size(10 ** low)} to ${size(10 ** high)}`;
    text.paint(null, (i) => `‖d${state}‖ = ${size(norms[i])}`, scale);
    find("h3 + .note").textContent =
      `The norm of d${state}, the gradient of the answer's log-odds, on a log scale. ` +
      "It fades at steps that hardly count.";
  }

  const titles = data.recurrent.map(({ title }) => title);
  chooser(find(".layers"), "layer", titles, (n) => {
    const layer = data.recurrent[n];
    const show = (i) => {
      chosen = i;
      showUnits(layer, layer.quantities[i]);
      showGradient(layer, layer.quantities[i].name);
    };
    const names = layer.quantities.map(({ title }) => title);
    chooser(find(".quantities"), "gate or state", names, show, Math.min(chosen, names.length - 1));
  });
}

document.getElementById("about").textContent = data.about;
if (data.outputs) showAnswer(showMattered());
if (data.task === "translate") showAlignment();
if (data.phrases.length) showPhrases();
if (data.attention.length) showAttention();
if (data.recurrent.length) showRecurrent();

// In a notebook, the frame grows to fit.
if (window.frameElement) {
  const fit = () => (frameElement.style.height = `${document.body.offsetHeight + 2}px`);
  new ResizeObserver(fit).observe(document.body);
}
