// Applies the server's deltas to the card. Model text only ever goes into text nodes, never into HTML.

const [form, source, stop, status, error, card] = ["form", "source", "stop", "status", "error", "card"].map(
  (id) => document.getElementById(id),
);
const fields = new Map([...card.querySelectorAll("[data-field]")].map((field) => [field.dataset.field, field]));

let request = null;

function showPhase(phase, message) {
  document.body.dataset.phase = phase;
  card.ariaBusy = String(phase === "loading" || phase === "writing");
  status.textContent = phase === "failed" ? "" : message;
  error.textContent = phase === "failed" ? message : "";
  error.hidden = phase !== "failed";
}

function clear() {
  for (const field of fields.values()) {
    field.replaceChildren();
    delete field.dataset.state;
  }
}

function set(element, value) {
  element.dataset.state = "open";
  if (element === card) {
    for (const [name, field] of fields) {
      field.dataset.state = "pending";
      if (value[name] !== null) set(field, value[name]);
    }
  } else if (Array.isArray(value)) {
    for (const item of value) set(element.appendChild(document.createElement("li")), item);
  } else {
    element.textContent = value ?? "";
  }
}

function apply({ op, path, value, text }) {
  const [name, index] = path;
  let element = name === undefined ? card : fields.get(name);
  if (index !== undefined) {
    element = element.children[index] ?? element.appendChild(document.createElement("li"));
  }
  if (op === "set") set(element, value);
  if (op === "append") element.append(text);
  if (op === "done") {
    for (const part of [element, ...element.querySelectorAll("[data-state]")]) part.dataset.state = "done";
  }
}

// `EventSource` cannot POST, and would start the request again when the stream ends.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
  }
}

async function fill(signal) {
  const response = await fetch("card", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ text: source.value }),
    signal,
  });
  if (!response.ok) throw new Error(await response.text());
  for await (const event of events(response)) {
    signal.throwIfAborted();
    if (event.op === "error") throw new Error(event.message);
    apply(event);
    if (event.op === "done" && event.path.length === 0) return;
    if (event.path.length > 0 && document.body.dataset.phase === "loading") showPhase("writing", "Writing…");
  }
  throw new Error("the connection closed early");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  request?.abort();
  const { signal } = (request = new AbortController());
  const started = performance.now();
  clear();
  showPhase("loading", "Reading the text…");
  try {
    await fill(signal);
    showPhase("done", `Done in ${((performance.now() - started) / 1000).toFixed(1)} s`);
  } catch (failure) {
    if (!signal.aborted) showPhase("failed", `The card could not be finished: ${failure.message}`);
  }
});

stop.addEventListener("click", () => {
  request?.abort();
  showPhase("idle", "Stopped");
});

source.value ||= await (await fetch("sample.txt")).text();
