// Tests of the page's modules. Each throws if it fails.

const load = (name) => import(`/player/${name}.js`);
const hex = (text) => Uint8Array.from(text.match(/\w\w/g) ?? [], (pair) => parseInt(pair, 16));

function equal(got, want) {
  if (`${got}` !== `${want}`) throw new Error(`got ${got}, want ${want}`);
}

/** generator returns a func for integers below a limit, which the seed decides. */
function generator(seed) {
  return (limit) => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) >>> 8) % limit;
}

/** trickle returns a reader that gets the bytes one at a time. */
async function trickle(bytes) {
  const { StreamReader } = await load("wire");
  const start = (controller) => (bytes.forEach((byte) => controller.enqueue(Uint8Array.of(byte))), controller.close());
  return new StreamReader(new ReadableStream({ start }));
}

const describe = ({ group, id, payload }) => `${group}.${id}${payload ? "" : " end"}`;
const frame = (group, id, size = 1) => ({ group: BigInt(group), id, payload: new Uint8Array(size) });
const end = (group, id) => ({ group: BigInt(group), id });

async function sequencer(first) {
  const { Sequencer } = await load("sequencer");
  const emitted = [];
  return [new Sequencer(first, (object) => emitted.push(describe(object))), emitted];
}

globalThis.tests = {
  async "integers are those of the draft's table"() {
    const { Cursor, varint } = await load("wire");
    const table = {
      25: 37n,
      bbbd: 15293n,
      ed7f3e7d: 226442877n,
      faa1a0e403d8: 2893212287960n,
      fc8998abc66bc0: 151288809941952n,
      fefa318fa8e3ca11: 70423237261249041n,
      ffffffffffffffffff: 18446744073709551615n,
    };
    for (const [bytes, value] of Object.entries(table)) {
      equal(varint(value), hex(bytes));
      equal(await (await trickle(hex(bytes))).big(), value);
    }
    equal(new Cursor(hex("8025")).int(), 37);
  },

  async "a subgroup's IDs are deltas, and its header can end the group"() {
    const { subgroupObjects } = await load("objects");
    const objects = await Array.fromAsync(subgroupObjects(await trickle(hex("07 02 80  01 02 1005 01 aa  03 00 02 bbcc")), 0x1d));
    equal(objects.map(describe), "7.1,7.5,7.6 end");
    equal(objects[0].properties.get(0x10), 5n);
    equal(objects[1].payload, hex("bbcc"));
  },

  async "an object keeps no properties that the page has no use for"() {
    const { subgroupObjects } = await load("objects");
    const [object] = await Array.fromAsync(subgroupObjects(await trickle(hex("07 02 80  00 07 1005 0101ff 2f09 01 aa")), 0x1d));
    equal([...object.properties], "16,5");
  },

  async "a fetch's IDs follow its flags"() {
    const { fetchedObjects } = await load("objects");
    const stream = await trickle(hex("1c 07 00 80 01 aa  03 02 01 aa  04 02 01 aa  810c 07 09 00  00 01 aa  0c 01 00 01 aa"));
    equal((await Array.fromAsync(fetchedObjects(stream))).map(describe), "7.0,7.1,7.3,7.10,9.0");
  },

  async "random bytes are read or refused"() {
    const [{ Violation }, { subgroupObjects, fetchedObjects }, { readBody, Type }] = await Promise.all(["wire", "objects", "messages"].map(load));
    const random = generator(1);
    const types = Object.values(Type);
    const parsers = [
      async (bytes) => Array.fromAsync(subgroupObjects(await trickle(bytes), random(128))),
      async (bytes) => Array.fromAsync(fetchedObjects(await trickle(bytes))),
      async (bytes) => readBody(await trickle([0, bytes.length, ...bytes]), types[random(types.length)]),
    ];
    for (let i = 0; i < 600; i++) {
      const bytes = Array.from({ length: random(24) }, () => random(random(3) ? 16 : 256));
      await parsers[i % 3](bytes).catch((error) => equal(error instanceof Violation || error instanceof RangeError || error, true));
    }
  },

  async "objects come out in order however they arrive"() {
    const random = generator(2);
    const objects = [5, 6, 7].flatMap((group) => [0, 1, 2, 3].map((id) => frame(group, id)).concat(end(group, 4)));
    for (let i = 0; i < 200; i++) {
      const [s, emitted] = await sequencer(5n);
      const left = [...objects, frame(4, 0), frame(6, 1)];
      while (left.length > 0) s.take(left.splice(random(left.length), 1)[0]);
      equal(emitted, objects.filter(({ payload }) => payload).map(describe));
    }
  },

  async "a hole costs the rest of its group"() {
    const [s, emitted] = await sequencer(1n);
    for (const object of [frame(1, 0), frame(1, 2), frame(2, 1), frame(4, 0), frame(4, 1)]) s.take(object);
    equal(emitted, "1.0");
    while (emitted.length === 1) await new Promise((resolve) => setTimeout(resolve, 20));
    equal(emitted, "1.0,4.0,4.1");
    equal(s.take(frame(1, 1)), false);
  },

  async "what is held behind a hole is bounded"() {
    for (const [count, size] of [[3, 12 << 20], [9000, 0]]) {
      const [s, emitted] = await sequencer(1n);
      equal(Array.from({ length: count }, (_, i) => s.take(frame(1, i + 1, size))).at(-1), false);
      s.take(frame(2, 0));
      equal(emitted, "2.0");
    }
  },

  async "a leap that takes long is not followed by another"() {
    const { LiveEdge } = await load("edge");
    let now = 0;
    let leaps = 0;
    let lands;
    // An element whose media arrives in real time, and whose seeks take 4 s.
    const video = Object.assign(new EventTarget(), { buffered: { length: 1, start: () => 0, end: () => now + 60 }, currentTime: 0 });
    const edge = new LiveEdge(video, new AbortController().signal);
    performance.now = () => now * 1000;
    for (; now < 60; now += 0.1) {
      const before = video.currentTime;
      edge.steer(false);
      if (video.currentTime !== before) {
        [video.seeking, lands, leaps] = [true, now + 4, leaps + 1];
        video.dispatchEvent(new Event("seeking"));
      } else if (!video.seeking) {
        video.currentTime += 0.1 * video.playbackRate;
      } else if (now >= lands) {
        video.seeking = false;
        video.dispatchEvent(new Event("seeked"));
      }
    }
    delete performance.now;
    equal(leaps, 1);
    equal(edge.behind < 1.5, true);
  },

  async "a link gives back its namespace's bytes"() {
    const { toPath, fromPath } = await load("names");
    const namespace = [Uint8Array.from({ length: 256 }, (_, i) => i), hex("25 34 31")];
    equal(fromPath(toPath(namespace)).join("|"), namespace.join("|"));
    equal(toPath(fromPath("/é/%2f%/")), "%C3%A9/%2F%25");
    for (const path of ["", "/", "a/".repeat(33), "a".repeat(4096)]) equal(fromPath(path), undefined);
  },
};
