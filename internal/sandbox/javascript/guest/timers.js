// setTimeout and its kin for QuickJS, whose loop is in guest.go.

/** Node.js takes a longer delay for a mistake, and waits a millisecond. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** The timers that are set, the soonest last. @type {Timeout[]} */
const queue = [];
/** @type {Map<number, Timeout>} */
const byId = new Map();
let lastId = 0;
/** The time of this turn of the loop. Timers that are set in one turn fire in the order of their delays. */
let turn = 0;

class Timeout {
  #id = ++lastId;
  #held = true;
  due = 0;
  earliest = 0;

  /** @param {() => void} fire @param {number} delay @param {boolean} repeats */
  constructor(fire, delay, repeats) {
    this.fire = fire;
    this.delay = delay;
    this.repeats = repeats;
    this.refresh();
  }

  refresh() {
    this.close();
    const now = host.elapsed();
    turn ||= now;
    this.due = turn + this.delay;
    this.earliest = now + this.delay;
    let [low, high] = [0, queue.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (queue[middle].due > this.due) low = middle + 1;
      else high = middle;
    }
    queue.splice(low, 0, this);
    byId.set(this.#id, this);
    return this;
  }

  close() {
    if (byId.delete(this.#id)) queue.splice(queue.lastIndexOf(this), 1);
    return this;
  }

  ref() {
    this.#held = true;
    return this;
  }

  unref() {
    this.#held = false;
    return this;
  }

  hasRef() {
    return this.#held;
  }

  [Symbol.toPrimitive]() {
    return this.#id;
  }
}
exports.Timeout = Timeout;

/** @param {Loose} callback @param {unknown[]} args @param {number} delay @param {boolean} repeats */
function set(callback, args, delay, repeats) {
  if (typeof callback !== "function") throw new TypeError("a timer's callback must be a function");
  const timer = new Timeout(() => callback(...args), delay, repeats);
  require("./run.js").timerSet(timer, callback);
  return timer;
}

/** @param {unknown} ms */
const delayOf = (ms) => (Number(ms) >= 1 && Number(ms) <= MAX_DELAY_MS ? Number(ms) : 1);

/** @param {unknown} timer */
const clear = (timer) => void byId.get(Number(timer))?.close();

exports.globals = {
  /** @param {unknown} callback @param {unknown} [ms] @param {unknown[]} args */
  setTimeout: (callback, ms, ...args) => set(callback, args, delayOf(ms), false),
  /** @param {unknown} callback @param {unknown} [ms] @param {unknown[]} args */
  setInterval: (callback, ms, ...args) => set(callback, args, delayOf(ms), true),
  /** @param {unknown} callback @param {unknown[]} args */
  setImmediate: (callback, ...args) => set(callback, args, 0, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};

/** Whether some timer keeps the script from ending. */
exports.held = () => queue.findLast((timer) => timer.hasRef()) !== undefined;

/** Fires one timer and returns 0, or returns the milliseconds until one is due. */
exports.step = () => {
  turn = 0;
  const timer = queue.at(-1);
  if (!timer) return Infinity;
  const wait = timer.earliest - host.elapsed();
  if (wait > 0) return wait;
  if (timer.repeats) timer.refresh();
  else timer.close();
  timer.fire();
  return 0;
};

exports.clearAll = () => {
  queue.length = 0;
  byId.clear();
  turn = 0;
};
