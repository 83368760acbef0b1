// Waiting, and calling it off. Whatever lasts takes an AbortSignal.

/** onAbort calls stop once the signal is aborted, unless the function that it returns is called first. */
export function onAbort(signal, stop) {
  if (signal.aborted) stop();
  else signal.addEventListener("abort", stop, { once: true });
  return () => signal.removeEventListener("abort", stop);
}

/** sleep ends early if the signal is aborted. */
export async function sleep(ms, signal) {
  const { promise, resolve } = Promise.withResolvers();
  const timer = setTimeout(resolve, ms);
  const forget = onAbort(signal, resolve);
  await promise;
  clearTimeout(timer);
  forget();
}

/** within waits for a promise, but not past a time. */
export async function within(ms, promise) {
  let timer;
  try {
    return await Promise.race([promise, new Promise((resolve) => (timer = setTimeout(resolve, ms)))]);
  } finally {
    clearTimeout(timer);
  }
}

/** scoped runs a task with a signal of its own, so that what the task starts ends with it. */
export async function scoped(signal, task) {
  const scope = new AbortController();
  const forget = onAbort(signal, () => scope.abort(signal.reason));
  try {
    return await task(scope.signal);
  } finally {
    forget();
    scope.abort();
  }
}

const FIRST_PAUSE = 500;
const LONGEST_PAUSE = 5000;

/** A Backoff spaces attempts out while they keep failing, with jitter, for viewers fail together. */
export class Backoff {
  #pause = FIRST_PAUSE;
  #began = performance.now();

  async wait(signal) {
    if (performance.now() - this.#began > 2 * LONGEST_PAUSE) this.#pause = FIRST_PAUSE;
    await sleep(this.#pause * (0.75 + Math.random() / 2), signal);
    this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE);
    this.#began = performance.now();
  }
}
