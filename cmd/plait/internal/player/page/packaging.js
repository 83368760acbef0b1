// Turns a track's objects into a byte stream for Media Source Extensions. A
// packager has a header, pack(object, trackProperties) and flush(), which return segments.

import { bigEndian, concat } from "./wire.js";

export function packager(track) {
  if (track.packaging === "loc") return new WebM(track);
  return { header: Uint8Array.from(atob(track.init), (c) => c.charCodeAt(0)), pack: (object) => [object.payload], flush: () => [] };
}

// LOC's properties. The older TIMESTAMP is still what some publishers send.
const TIMESTAMP = 0x10;
const OLD_TIMESTAMP = 0x06;
const TIMESCALE = 0x08;
const MICROSECONDS = 1e6;

// https://www.rfc-editor.org/rfc/rfc9559#name-matroska-schema
const ID = {
  ebml: 0x1a45dfa3,
  docType: 0x4282,
  segment: 0x18538067,
  info: 0x1549a966,
  timestampScale: 0x2ad7b1,
  tracks: 0x1654ae6b,
  trackEntry: 0xae,
  trackNumber: 0xd7,
  trackUID: 0x73c5,
  trackType: 0x83,
  codecID: 0x86,
  video: 0xe0,
  pixelWidth: 0xb0,
  pixelHeight: 0xba,
  cluster: 0x1f43b675,
  timestamp: 0xe7,
  blockGroup: 0xa0,
  block: 0xa1,
  blockDuration: 0x9b,
  referenceBlock: 0xfb,
};
const UNKNOWN_SIZE = [0xff];
const BLOCK_HEADER = [0x81, 0, 0, 0]; // track 1, at its cluster's time, without flags

const tag = (id) => bigEndian(id, id.toString(16).length / 2);

function element(id, ...children) {
  const body = concat(children);
  return concat([tag(id), [0x01], bigEndian(body.length, 7), body]);
}

const integer = (id, value) => element(id, bigEndian(value, 8));
const text = (id, value) => element(id, new TextEncoder().encode(value));

/**
 * WebM wraps bare VP8 and VP9 frames, a cluster to each, timed in microseconds.
 * https://www.w3.org/TR/mse-byte-stream-format-webm/
 */
class WebM {
  #timescale;
  #held;
  #lastDuration = 1;

  constructor({ codec, width = 16, height = 16, timescale = MICROSECONDS }) {
    this.#timescale = timescale;
    const entry = element(
      ID.trackEntry,
      integer(ID.trackNumber, 1),
      integer(ID.trackUID, 1),
      integer(ID.trackType, 1),
      text(ID.codecID, codec === "vp8" ? "V_VP8" : "V_VP9"),
      element(ID.video, integer(ID.pixelWidth, width), integer(ID.pixelHeight, height)),
    );
    const info = element(ID.info, integer(ID.timestampScale, 1000));
    this.header = concat([element(ID.ebml, text(ID.docType, "webm")), tag(ID.segment), UNKNOWN_SIZE, info, element(ID.tracks, entry)]);
  }

  /** A frame waits for the next, which gives its duration: a guess that is too short would count as a gap. */
  pack({ id, payload, properties }, trackProperties) {
    const ticks = properties.get(TIMESTAMP) ?? properties.get(OLD_TIMESTAMP);
    if (ticks === undefined) throw new TypeError("a frame has no timestamp");
    const timescale = properties.get(TIMESCALE) ?? trackProperties.get(TIMESCALE) ?? this.#timescale;
    const time = Math.round((Number(ticks) * MICROSECONDS) / Number(timescale));
    if (this.#held) this.#lastDuration = Math.max(time - this.#held.time, 1);
    const segments = this.flush();
    this.#held = { time, payload, key: id === 0 };
    return segments;
  }

  flush() {
    if (!this.#held) return [];
    const { time, payload, key } = this.#held;
    this.#held = undefined;
    const reference = key ? [] : integer(ID.referenceBlock, -1);
    const block = element(ID.blockGroup, element(ID.block, BLOCK_HEADER, payload), integer(ID.blockDuration, this.#lastDuration), reference);
    return [element(ID.cluster, integer(ID.timestamp, time), block)];
  }
}
