// The integers and byte strings that MoQT's messages and objects are made of.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-notational-conventions

/** A Violation is something that the protocol does not let a peer send. */
export class Violation extends Error {}

/** A vi64 has one more byte than its first has leading ones. */
const varintLength = (first) => Math.clz32(~(first << 24)) + 1;

export function concat(parts) {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/** bigEndian writes an unsigned integer in so many bytes. */
export function bigEndian(value, length) {
  return Uint8Array.from({ length }, (_, i) => Number((BigInt(value) >> BigInt(8 * (length - 1 - i))) & 0xffn));
}

export function varint(value) {
  let length = 1;
  while (length < 9 && BigInt(value) >> BigInt(7 * length)) length++;
  const bytes = bigEndian(value, length);
  bytes[0] |= 0xff00 >> (length - 1);
  return bytes;
}

export const prefixed = (bytes) => concat([varint(bytes.length), bytes]);

/** A Cursor reads bytes that have all arrived. */
export class Cursor {
  #rest;

  constructor(bytes) {
    this.#rest = bytes;
  }

  get done() {
    return this.#rest.length === 0;
  }

  bytes(length) {
    if (length > this.#rest.length) throw new Violation("a field is cut short");
    const taken = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return taken;
  }

  /** big reads a vi64 exactly, as group IDs and timestamps need. */
  big() {
    const [first] = this.bytes(1);
    const length = varintLength(first);
    return this.bytes(length - 1).reduce((value, byte) => (value << 8n) | BigInt(byte), BigInt(first & (0xff >> length)));
  }

  int() {
    return Number(this.big());
  }

  prefixed() {
    return this.bytes(this.int());
  }

  text() {
    return new TextDecoder().decode(this.prefixed());
  }

  /** pairs reads Key-Value-Pairs to the end, and returns them by type. */
  pairs() {
    const pairs = new Map();
    for (let type = 0; !this.done; ) {
      type += this.int();
      pairs.set(type, type % 2 ? this.prefixed() : this.big());
    }
    return pairs;
  }
}

/** A StreamReader reads a stream's fields as they arrive. */
export class StreamReader {
  #reader;
  #onData;
  #rest = new Uint8Array();

  constructor(readable, onData) {
    this.#reader = readable.getReader();
    this.#onData = onData;
  }

  /** more reports whether a byte comes before the stream's end. */
  async more() {
    while (this.#rest.length === 0) {
      const { value, done } = await this.#reader.read();
      if (done) return false;
      this.#rest = value;
      this.#onData?.();
    }
    return true;
  }

  /** bytes allocates for what has arrived, never for what is declared. */
  async bytes(length) {
    const parts = [];
    while (length > 0) {
      if (!(await this.more())) throw new Violation("a stream ends inside a field");
      const part = this.#rest.subarray(0, length);
      this.#rest = this.#rest.subarray(part.length);
      length -= part.length;
      parts.push(part);
    }
    return concat(parts);
  }

  async big() {
    const first = await this.bytes(1);
    return new Cursor(concat([first, await this.bytes(varintLength(first[0]) - 1)])).big();
  }

  async int() {
    return Number(await this.big());
  }

  cancel(reason) {
    this.#reader.cancel(reason).catch(() => {}); // it has failed already
  }
}
