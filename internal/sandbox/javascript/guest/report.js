// Turns what a script threw into the error that its writer reads.

const { ToolError } = require("./tools.js");

/** A message may hold a whole result, and the reader needs only its start. */
const MAX_MESSAGE = 16384;
const MAX_FRAMES = 12;

/** @typedef {Map<string, number[] | undefined>} Places */

/** @param {number[] | undefined} places @param {number} line @param {number} column */
function scriptLine(places, line, column) {
  if (!places) return line;
  let found = places[2];
  for (let i = 0; i < places.length && (places[i] < line || (places[i] === line && places[i + 1] <= column)); i += 3) {
    found = places[i + 2];
  }
  return found;
}

/**
 * Finds the script's own frames in a stack, innermost first.
 * @param {unknown} stack @param {string} file @param {Places} places
 */
function framesOf(stack, file, places) {
  /** @type {{ text: string, line?: number }[]} */
  const frames = [];
  // A syntax error from V8 has its place alone on the first line.
  const pattern = /^(?: +at (?:async )?(?:(.*) \()?)?(script-\d+):(\d+)(?::(\d+))?\)?$/gm;
  for (const [, name = "", from, line, column] of typeof stack === "string" ? stack.matchAll(pattern) : []) {
    if (!places.has(from)) continue;
    const at = scriptLine(places.get(from), Number(line), Number(column ?? Infinity));
    const where = from === file ? `line ${at}` : `line ${at} of an earlier script`;
    const called = /<anonymous>|<eval>|\.main$/.test(name) ? "" : name.replace("__glovebox_", "");
    const text = called ? `at ${called} (${where})` : `at ${where}`;
    if (frames.at(-1)?.text !== text) frames.push({ text, line: from === file ? at : undefined });
    if (frames.length > MAX_FRAMES && frames.some((frame) => frame.line)) break;
  }
  return frames;
}
exports.framesOf = framesOf;

/** @param {Error | undefined} error @param {string} file @param {Places} places @returns {{ line?: number, trace?: string }} */
function locate(error, file, places) {
  const frames = framesOf(error?.stack, file, places);
  const trace = frames.slice(0, MAX_FRAMES).map((frame) => frame.text);
  return { line: frames.find((frame) => frame.line)?.line, trace: trace.length > 1 ? trace.join("\n") : undefined };
}
exports.locate = locate;

/** @param {Loose} error @returns {Problem} */
function classify(error) {
  if (!(error instanceof Error)) {
    return { kind: "runtime", message: `Uncaught ${typeof error === "string" ? error : host.inspect(error)}` };
  }
  const { name, kind, code, hint, cause } = /** @type {Loose} */ (error);
  let message = error.message ? `${name}: ${error.message}` : String(name);
  const given = typeof hint === "string" ? hint : undefined;
  if (error instanceof ToolError) {
    return { kind: kind === "denied" || kind === "limit" ? kind : "tool", message, hint: given };
  }
  if (cause instanceof Error) message += ` (caused by ${cause.name}: ${cause.message})`;
  if (code === "ERR_IMPORT_DENIED") return { kind: "denied", message: error.message, hint: given };
  if (code === "ENOSPC" || code === "EFBIG") {
    return { kind: "limit", message: `${message}; the scratch folder holds at most limits.diskMb` };
  }
  if (code === "EMFILE") return { kind: "limit", message: `${message}; a script may hold limits.openFiles` };
  if (
    /^(InternalError: (out of memory|string too long)|RangeError: (Invalid string length|Array buffer allocation))/.test(
      message,
    )
  ) {
    return { kind: "memory", message: `${message}; a script's memory is bounded by limits.memoryMb` };
  }
  return { kind: "runtime", message, hint: given ?? advise(message, code) };
}

/** @param {string} message @param {unknown} code */
function advise(message, code) {
  if (code === "EACCES" || code === "EPERM" || code === "EROFS") {
    return "A script reaches its current folder, and the folders that the config grants under files.";
  }
  if (/stack overflow|Maximum call stack/.test(message)) return "Look for a recursion that never ends, or use a loop.";
  if (/^TypeError: .*BigInt/i.test(message)) {
    return "An integer past 2^53 comes as a BigInt. Return it or pass it to a tool as it is, or use String(n).";
  }
  if (/^ReferenceError: '?(print|len|True|False|None)\b/.test(message)) {
    return 'This ran as TypeScript. For Python, set language to "python".';
  }
  return undefined;
}

/**
 * @param {unknown} error @param {string} file @param {Places} places
 * @param {Error} [lastThrow] the place to give for what has no stack
 * @returns {Problem}
 */
exports.describe = (error, file, places, lastThrow) => {
  try {
    const problem = classify(error);
    if (problem.message.length > MAX_MESSAGE) problem.message = `${problem.message.slice(0, MAX_MESSAGE)}...`;
    return { ...problem, ...locate(error instanceof Error ? error : lastThrow, file, places) };
  } catch {
    return { kind: "runtime", message: "the script threw something that cannot be printed" };
  }
};

/** @param {string} name @param {string} offer what there is instead */
exports.noModule = (name, offer) =>
  Object.assign(new Error(`there is no module "${name}"`), {
    code: "ERR_MODULE_NOT_FOUND",
    hint: `${offer} tools, glovebox, context and fetch are globals, and need no import.`,
  });
