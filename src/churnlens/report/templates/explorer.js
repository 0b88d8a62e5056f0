// The counts and covariances at each stop are the library's. Only their sums with the fields are done here.
(() => {
  const { stops, start, fields, covariance, z, noun, plot, command } = JSON.parse(
    document.getElementById("explorer").textContent,
  );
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

  // As Payoff.rates: the money for each positive reached (or each unit of their value), each flag, and each positive.
  function rates({ tp, fp, fn, tn, value = 1, save_rate, offer_cost }) {
    return tp === undefined ? [value * save_rate, -offer_cost, 0] : [tp - fn - fp + tn, fp - tn, fn - tn];
  }

  function payoff(stop, given) {
    const [r, f, p] = rates(given);
    return r * stop.reached + f * size(stop) + p * everybody.tp + (given.tn ?? 0) * size(everybody);
  }

  function range(stop, given) {
    const [r, f, p] = rates(given);
    const of = (totals) => covariance[totals][stop.point];
    const alone = r * r * of("reached") + f * f * of("flagged") + p * p * covariance.positives;
    const together = r * f * of("reached_flagged") + r * p * of("reached_positives") + f * p * of("flagged_positives");
    const [middle, reach] = [payoff(stop, given), z * Math.sqrt(Math.max(alone + 2 * together, 0))];
    return { stop, low: middle - reach, high: middle + reach };
  }

  function repeat(stop, given) {
    if (!given && command.needs_money) return "Fill in every field first.";
    const pairs = Object.entries(given ?? {});
    const stakes =
      given && "tp" in given
        ? command.prefixes.payoff + command.quote + pairs.map((pair) => pair.join("=")).join(",") + command.quote
        : pairs.map(([name, value]) => command.prefixes[name] + value).join("");
    return command.around[0] + stakes + stop.options + command.around[1];
  }

  function roundTicks(low, high) {
    const rough = (high - low) / 6;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    const first = Math.ceil(low / step);
    return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  }

  // The chart is the one that Vega drew, with its marks moved and its upright axis relabelled.
  const frame = part("curve").querySelector(".chart");
  const [title, note] = part("curve").querySelector("figcaption").children;
  const mark = (name) => frame.querySelector(`.${name}_marks path`);
  const upright = (role) => [...frame.querySelectorAll(`.role-axis-${role}`)].at(-1);

  function relabel(role, ticks, y, left, down) {
    const copies = ticks.map((tick) => {
      const copy = upright(role).firstElementChild.cloneNode();
      copy.setAttribute("transform", `translate(${left},${y(tick) + down})`);
      copy.setAttribute("opacity", 1);
      if (role === "label") copy.textContent = Math.abs(tick) < 1e7 ? digits(tick, 0, 4) : `${digits(tick / 1e6, 0, 1)}M`;
      return copy;
    });
    upright(role).replaceChildren(...copies);
  }

  function draw(chosen, given) {
    const height = (stop) => (given ? payoff(stop, given) : stop.tp);
    const band = given ? stops.filter((stop) => stop.point !== null).map((stop) => range(stop, given)) : [];
    const heights = [0, ...stops.map(height), ...band.flatMap(({ low, high }) => [low, high])];
    const bottom = Math.min(...heights);
    const top = Math.max(...heights) > bottom ? Math.max(...heights) : bottom + 1;
    const ticks = roundTicks(bottom, top);
    const y = (value) => (plot.height * (top - value)) / (top - bottom);
    const at = (stop, value = height(stop)) => `${(plot.width * size(stop)) / size(everybody)},${y(value)}`;
    const trace = (name, places) => mark(name).setAttribute("d", places.length ? `M${places.join("L")}` : "");

    trace("curve", stops.map((stop) => at(stop)));
    trace("random", [at(stops[0]), at(everybody)]);
    trace("band", [...band.map(({ stop, high }) => at(stop, high)), ...band.map(({ stop, low }) => at(stop, low)).reverse()]);
    mark("chosen").setAttribute("transform", `translate(${at(chosen)})`);
    relabel("grid", ticks, y, 0, 0);
    relabel("label", ticks, y, -6, 4);

    const words = given ? plot.with_money : plot.without_money;
    const result = given ? `earns ${money(height(chosen))}` : `reaches ${digits(chosen.tp, 0)} ${noun}`;
    upright("title").firstElementChild.textContent = words.axis;
    note.textContent = words.note;
    title.textContent = `Flagging ${digits(size(chosen), 0)} of ${plot.everybody} ${result}`;
    frame.setAttribute("aria-label", title.textContent);
  }

  function update() {
    const [stop, given] = [stops[slider.valueAsNumber], terms()];
    const shown = {
      tp: digits(stop.tp, 0),
      fp: digits(stop.fp, 0),
      fn: digits(everybody.tp - stop.tp, 0),
      tn: digits(everybody.fp - stop.fp, 0),
      line: stop.line,
      flagged: digits(size(stop), 0),
      precision: percent(stop.tp, size(stop)),
      recall: percent(stop.tp, everybody.tp),
      payoff: given ? money(payoff(stop, given)) : "undefined",
      "payoff-note": given ? "after costs" : "until the fields are filled in",
    };
    for (const [name, text] of Object.entries(shown)) part(name).textContent = text;
    const asRun = stop === stops[start] && inputs.every((input) => input.value === input.defaultValue);
    showCode(part("command"), asRun ? command.as_run : repeat(stop, given));
    slider.setAttribute("aria-valuetext", stop.line);
    part("peak").disabled = !given;
    draw(stop, given);
  }

  function goToPeak() {
    const payoffs = stops.map((stop) => payoff(stop, terms()));
    slider.value = payoffs.indexOf(Math.max(...payoffs));
    update();
  }

  for (const control of form.elements) control.disabled = false;
  part("peak").addEventListener("click", goToPeak);
  form.addEventListener("input", update);
  form.addEventListener("reset", () => setTimeout(update));
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
})();
