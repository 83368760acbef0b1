// Puts a track's objects back in decode order, for streams overtake each other.

/** How long a later keyframe waits for the frames before it, in ms. */
const PATIENCE = 500;

const MAX_HELD_BYTES = 32 << 20;
const MAX_HELD_OBJECTS = 8192;

export class Sequencer {
  #emit;
  #group;
  #id = 0;
  #held = new Map(); // by group and then by ID
  #heldBytes = 0;
  #heldObjects = 0;
  #timer;

  /** emit gets the objects of firstGroup and later, each group from its start and without a hole. */
  constructor(firstGroup, emit) {
    this.#group = firstGroup;
    this.#emit = emit;
  }

  /** take reports whether anything more of the object's group is wanted. */
  take(object) {
    const { group, id } = object;
    this.#group ??= group;
    if (group < this.#group) return false;
    if ((group === this.#group && id < this.#id) || this.#held.get(group)?.has(id)) return true;
    if (!this.#held.has(group)) this.#held.set(group, new Map());
    this.#held.get(group).set(id, object);
    this.#count(object, +1);
    this.#advance();
    while (this.#heldBytes > MAX_HELD_BYTES || this.#heldObjects > MAX_HELD_OBJECTS) this.#skipTo(this.#laterGroups()[0] ?? this.#group + 1n);
    return group >= this.#group;
  }

  /** flush emits what can still be decoded, when nothing more will come. */
  flush() {
    for (const group of this.#laterGroups()) if (group > this.#group) this.#skipTo(group);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #advance() {
    for (let object; (object = this.#held.get(this.#group)?.get(this.#id)); ) {
      if (object.payload) {
        this.#held.get(this.#group).delete(this.#id++);
        this.#count(object, -1);
        this.#emit(object);
      } else {
        this.#moveTo(this.#group + 1n);
      }
    }
    if (this.#timer === undefined && this.#nextKeyframe() !== undefined) {
      this.#timer = setTimeout(() => this.#skipTo(this.#nextKeyframe()), PATIENCE);
    }
  }

  #skipTo(group) {
    this.#moveTo(group);
    this.#advance();
  }

  #moveTo(next) {
    this.stop();
    [this.#group, this.#id] = [next, 0];
    for (const [group, objects] of this.#held) {
      if (group >= next) continue;
      for (const object of objects.values()) this.#count(object, -1);
      this.#held.delete(group);
    }
  }

  #laterGroups() {
    return [...this.#held.keys()].filter((group) => group > this.#group).sort((a, b) => (a < b ? -1 : 1));
  }

  #nextKeyframe() {
    return this.#laterGroups().find((group) => this.#held.get(group).has(0));
  }

  #count(object, sign) {
    this.#heldObjects += sign;
    this.#heldBytes += sign * (object.payload?.length ?? 0);
  }
}
