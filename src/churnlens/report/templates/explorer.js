// The counts at each stop are the library's. Only the sums that depend on the fields are done here.
(() => {
  const { stops, start, fields, noun, plot, command } = JSON.parse(document.getElementById("explorer").textContent);
  const form = document.getElementById("controls");
  const part = (name) => document.querySelector(`[data-test="${name}"]`);
  const slider = part("slider");
  const inputs = fields.filter((field) => !field.fixed).map((field) => form.elements[field.name]);
  const everybody = stops.at(-1);
  const size = (stop) => stop.tp + stop.fp;

  const digits = (value, least, most = least) =>
    value.toLocaleString("en-US", {
      minimumFractionDigits: least,
      maximumFractionDigits: most,
      roundingMode: "halfEven",
      signDisplay: "negative",
    });
  const money = (value) => digits(value, Math.abs(value) >= 100 || Number.isInteger(+value.toFixed(9)) ? 0 : 2);
  const percent = (share, of) => (of ? `${digits((100 * share) / of, 1)}%` : "undefined");

  function terms() {
    if (!inputs.every((input) => input.value !== "" && input.validity.valid)) return null;
    const given = Object.fromEntries(inputs.map((input) => [input.name, input.valueAsNumber]));
    if ("save_rate" in given) given.save_rate = +(given.save_rate / 100).toPrecision(15);
    return given;
  }

  const cells = (stop) => ({ tp: stop.tp, fp: stop.fp, fn: everybody.tp - stop.tp, tn: everybody.fp - stop.fp });

  function payoff(stop, given) {
    if ("tp" in given) return Object.entries(cells(stop)).reduce((sum, [cell, n]) => sum + n * given[cell], 0);
    const reached = "value" in given ? stop.tp * given.value : stop.value;
    return reached * given.save_rate - size(stop) * given.offer_cost;
  }

  function repeat(stop, given) {
    const pairs = Object.entries(given ?? {});
    const stakes =
      given && "tp" in given
        ? command.prefixes.payoff + command.quote + pairs.map((pair) => pair.join("=")).join(",") + command.quote
        : pairs.map(([name, value]) => command.prefixes[name] + value).join("");
    return command.around[0] + stakes + stop.options + command.around[1];
  }

  function roundTicks(low, high) {
    const rough = (high - low || 1) / 5;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    const first = Math.floor(low / step);
    return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, n) => (first + n) * step);
  }

  // The chart is the one that Vega drew. Its marks are moved, and it is put back whenever the fields are as given.
  const frame = part("curve").querySelector(".chart");
  const [title, note] = part("curve").querySelector("figcaption").children;
  const original = { svg: frame.innerHTML, note: note.textContent };
  const mark = (name) => frame.querySelector(`.${name}_marks path`);
  const x = (stop) => (plot.width * size(stop)) / size(everybody);

  function redraw(heights, label) {
    const ticks = roundTicks(Math.min(0, ...heights), Math.max(0, ...heights));
    const y = (value) => (plot.height * (ticks.at(-1) - value)) / (ticks.at(-1) - ticks[0]);
    const path = (positions) => `M${positions.map((n) => `${x(stops[n])},${y(heights[n])}`).join("L")}`;
    mark("curve").setAttribute("d", path([...stops.keys()]));
    mark("random").setAttribute("d", path([0, stops.length - 1]));
    mark("band")?.remove();
    const last = (role) => [...frame.querySelectorAll(`.role-axis-${role}`)].at(-1);
    for (const [group, left, down] of [[last("grid"), 0, 0], [last("label"), -6, 4]]) {
      const model = group.firstElementChild;
      const copies = ticks.map((tick) => {
        const copy = model.cloneNode();
        copy.setAttribute("transform", `translate(${left},${y(tick) + down})`);
        copy.setAttribute("opacity", 1);
        if (left) copy.textContent = Math.abs(tick) < 1e7 ? digits(tick, 0, 4) : `${digits(tick / 1e6, 0, 1)}M`;
        return copy;
      });
      group.replaceChildren(...copies);
    }
    last("title").firstElementChild.textContent = label;
    note.textContent = note.textContent.replace(/ The band.*/, "");
    return y;
  }

  // Where Vega put a height, read from the two points of its curve that lie furthest apart.
  function drawnScale(heights) {
    const drawn = mark("curve").getAttribute("d").slice(1).split("L").map((point) => +point.split(",")[1]);
    const [low, high, bottom, top] = [Math.min(...heights), Math.max(...heights), Math.max(...drawn), Math.min(...drawn)];
    return (value) => bottom + ((top - bottom) * (value - low)) / (high - low || 1);
  }

  function update() {
    const [position, given] = [slider.valueAsNumber, terms()];
    const stop = stops[position];
    const asGiven = inputs.every((input) => input.value === input.defaultValue);
    const heights = stops.map((each) => (given ? payoff(each, given) : each.tp));
    const shown = {
      ...Object.fromEntries(Object.entries(cells(stop)).map(([cell, n]) => [cell, digits(n, 0)])),
      line: stop.line,
      flagged: digits(size(stop), 0),
      precision: percent(stop.tp, size(stop)),
      recall: percent(stop.tp, everybody.tp),
      payoff: given ? money(heights[position]) : "undefined",
      "payoff-note": given ? "after costs" : "fill in every field",
      command: asGiven && position === start ? command.as_run : repeat(stop, given),
    };
    for (const [name, text] of Object.entries(shown)) part(name).textContent = text;
    slider.setAttribute("aria-valuetext", stop.line);
    part("peak").disabled = !given;
    part("peak").onclick = () => {
      slider.value = heights.indexOf(Math.max(...heights));
      update();
    };

    frame.innerHTML = original.svg;
    note.textContent = original.note;
    const label = given ? "Payoff after costs" : `${noun[0].toUpperCase()}${noun.slice(1)} reached`;
    const y = asGiven ? drawnScale(heights) : redraw(heights, label);
    mark("chosen").setAttribute("transform", `translate(${x(stop)},${y(heights[position])})`);
    const result = given ? `earns ${shown.payoff}` : `reaches ${shown.tp} ${noun}`;
    title.textContent = title.textContent.replace(/^Flagging \S+(.*?) (earns|reaches) .*/, `Flagging ${shown.flagged}$1 ${result}`);
    frame.setAttribute("aria-label", title.textContent);
  }

  for (const control of form.elements) control.disabled = false;
  form.addEventListener("input", update);
  form.addEventListener("reset", () => setTimeout(update));
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
})();
