// Feeds one track to its SourceBuffer, and removes what is old.

import { packager } from "./packaging.js";
import { Sequencer } from "./sequencer.js";
import { concat } from "./wire.js";

/** How much stays buffered, in seconds, besides the group that the limit falls in. */
const KEPT = 10;

/** Removal runs on to a keyframe, so it aims this far before one, in seconds. */
const REMOVAL_MARGIN = 0.2;

const MAX_QUEUED_BYTES = 32 << 20;

/** A Feed is the sink of a subscription. */
export class Feed {
  /** When the last object came, by performance.now(). */
  heard = performance.now();
  /** Whether all that was older than the subscription has been buffered. */
  ready = false;

  #track;
  #buffer;
  #fail;
  #packager;
  #sequencer;
  #joined = false;
  #stopped = false;
  #queue = [];
  #queuedBytes = 0;
  #keyframeQueued = false;
  #keyframeTimes = [];

  constructor(track, buffer, fail) {
    [this.#track, this.#buffer, this.#fail] = [track, buffer, fail];
    this.#packager = packager(track);
    buffer.addEventListener("updateend", () => this.#pump());
    this.#enqueue([this.#packager.header]);
  }

  get idle() {
    return this.#queue.length === 0 && !this.#buffer.updating;
  }

  accepted({ largest, properties }) {
    // A relay can still hold groups of the publisher's previous run, which has other times.
    const first = this.#track.firstGroup && BigInt(this.#track.firstGroup);
    this.#sequencer = new Sequencer(first > (largest?.group ?? -1n) ? first : largest?.group, (object) => this.#pack(object, properties));
  }

  take(object) {
    this.heard = performance.now();
    return this.#sequencer.take(object);
  }

  joined() {
    this.#joined = true;
    this.#pump();
  }

  /** end buffers what was held back, after the track's last object. */
  end() {
    this.#sequencer.flush();
    this.#enqueue(this.#packager.flush());
  }

  stop() {
    this.#stopped = true;
    this.#sequencer?.stop();
  }

  #pack(object, trackProperties) {
    try {
      this.#keyframeQueued ||= object.id === 0;
      this.#enqueue(this.#packager.pack(object, trackProperties));
    } catch (error) {
      this.#fail(error);
    }
  }

  #enqueue(segments) {
    for (const segment of segments.filter(({ length }) => length > 0)) {
      this.#queue.push(segment);
      this.#queuedBytes += segment.length;
    }
    if (this.#queuedBytes > MAX_QUEUED_BYTES) this.#fail(new RangeError("it arrives faster than this browser takes it"));
    this.#pump();
  }

  #pump() {
    if (this.#stopped || this.#buffer.updating) return;
    try {
      if (this.#queue.length === 0) this.ready = this.#joined;
      else if (!this.#removeOld()) this.#append();
    } catch (error) {
      this.#fail(error);
    }
  }

  #append() {
    const bytes = concat(this.#queue);
    [this.#queue, this.#queuedBytes] = [[], 0];
    this.#buffer.appendBuffer(bytes);
  }

  /** #removeOld takes whole groups only, as a keyframe comes: later frames need theirs. */
  #removeOld() {
    const { buffered } = this.#buffer;
    if (!this.#keyframeQueued || buffered.length === 0) return false;
    this.#keyframeQueued = false;
    const edge = buffered.end(buffered.length - 1);
    const cut = this.#keyframeTimes.findLast((time) => time <= edge - KEPT);
    this.#keyframeTimes = [...this.#keyframeTimes.filter((time) => time > edge - KEPT && time < edge), edge];
    if (!(cut > REMOVAL_MARGIN)) return false;
    this.#buffer.remove(0, cut - REMOVAL_MARGIN);
    return true;
  }
}
