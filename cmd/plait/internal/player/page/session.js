// A MoQT session that only subscribes, on a WebTransport that is ready.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-sessions

import * as messages from "./messages.js";
import { FETCH_STREAM, PADDING_STREAM, fetchedObjects, isSubgroup, subgroupObjects } from "./objects.js";
import { onAbort, scoped, sleep, within } from "./tasks.js";
import { StreamReader, Violation } from "./wire.js";

const { Type } = messages;

const NO_ERROR = 0x0;
const PROTOCOL_VIOLATION = 0x3;
const CANCELLED = 0x1;

/** How long a stream waits for the answer that names its track, and an ended track for its streams, in ms. */
const REORDERING = 5000;
const POLL = 50;

// A relay that is killed says nothing, and the browser waits half a minute for
// it. Silence is counted in beats, which slow down with a hidden or busy page.
const BEAT = 1000;
const BEATS_TO_PROBE = 4;
const BEATS_TO_GIVE_UP = 10;

/** A Refusal is a REQUEST_ERROR. */
export class Refusal extends Error {
  constructor({ code, reason }) {
    super(reason);
    this.code = code;
  }
}

/** GoingAway ends a session whose relay has sent GOAWAY. */
export class GoingAway extends Error {}

function cancelled() {
  const options = { streamErrorCode: CANCELLED };
  try {
    return new WebTransportError("", options);
  } catch {
    return new WebTransportError(options); // Chromium has an earlier form of the constructor
  }
}

export class Session {
  #transport;
  #life = new AbortController();
  #nextID = 0;
  #subscriptions = new Map(); // by track alias
  #fetches = new Map(); // by request ID
  #unanswered = new Set();
  #silentBeats = 0;
  #probe;

  constructor(transport, token) {
    this.#transport = transport;
    const beat = setInterval(() => this.#beat(), BEAT);
    onAbort(this.signal, () => clearInterval(beat));
    const close = (error) => this.close(error);
    transport.closed.then(({ reason }) => close(new Error(reason || "the relay closed the session")), close);
    this.#greet(token).catch(close);
    this.#accept().catch(close);
  }

  /** signal is aborted, with the cause, when the session ends. */
  get signal() {
    return this.#life.signal;
  }

  close(cause) {
    if (this.signal.aborted) return;
    this.#life.abort(cause);
    this.#transport.close({ closeCode: cause instanceof Violation ? PROTOCOL_VIOLATION : NO_ERROR });
  }

  /**
   * listNamespaces calls listing.accepted(), and then listing.add(namespace) and
   * listing.remove(namespace), for as long as the relay lets it.
   */
  listNamespaces(listing) {
    return this.#scoped(this.signal, async (signal) => {
      const request = await this.#request(messages.subscribeToAllNamespaces, signal);
      await this.#answer(request, Type.requestOK);
      this.#probe = () => request.writer.write(messages.emptyUpdate(this.#newID())).catch(() => {}); // reading fails too
      listing.accepted();
      for (let message; (message = await messages.readMessage(request.stream)); ) {
        if (message.type === Type.namespace) listing.add(message.namespace);
        if (message.type === Type.namespaceDone) listing.remove(message.namespace);
      }
    });
  }

  /**
   * subscribe joins a track {namespace, name, priority, wait} at the start of its
   * newest group, and returns its PUBLISH_DONE after the last object. It calls
   *
   *   sink.accepted({largest, properties}) first,
   *   sink.take(object), which says whether the rest of that stream is wanted, and
   *   sink.joined(), once all that was older than the subscription has come.
   */
  subscribe(track, sink, outer) {
    return this.#scoped(outer, async (signal) => {
      const failure = Promise.withResolvers();
      const route = { sink, signal, fail: failure.reject, streams: 0, joining: true };
      return Promise.race([this.#follow(track, route), failure.promise]);
    });
  }

  async #follow(track, route) {
    const answered = Promise.withResolvers();
    this.#unanswered.add(answered.promise);
    let request;
    try {
      request = await this.#request((id) => messages.subscribe(id, track), route.signal);
      const answer = await this.#answer(request, Type.subscribeOK);
      route.sink.accepted?.(answer);
      register(this.#subscriptions, answer.alias, route);
      const fetched = answer.largest ? this.#join(request.id, track.priority, route) : Promise.resolve();
      fetched.then(() => {
        route.joining = false;
        route.sink.joined?.();
      });
    } finally {
      this.#unanswered.delete(answered.promise);
      answered.resolve();
    }
    const done = await this.#answer(request, Type.publishDone);
    for (let left = REORDERING; left > 0 && (route.streams < done.streams || route.joining); left -= POLL) await sleep(POLL, route.signal);
    return done;
  }

  async #join(subscriptionID, priority, { sink, signal: outer, fail }) {
    const fetching = this.#scoped(outer, async (signal) => {
      const { promise: fetched, resolve: onStreamEnd } = Promise.withResolvers();
      onAbort(signal, onStreamEnd);
      const request = await this.#request((id) => messages.joiningFetch(id, subscriptionID, priority), signal);
      register(this.#fetches, request.id, { sink, signal, fail, onStreamEnd, streams: 0 });
      await Promise.race([fetched, this.#answer(request, Type.fetchOK)]);
      await fetched;
    });
    await fetching.catch(() => {}); // the track then begins with its next group
  }

  /** #scoped runs a request, whose violations of the protocol end the session. */
  async #scoped(signal, task) {
    try {
      return await scoped(signal, task);
    } catch (error) {
      if (error instanceof Violation && !signal.aborted) this.close(error);
      throw error;
    }
  }

  #newID() {
    return (this.#nextID += 2) - 2;
  }

  #reader(readable) {
    return new StreamReader(readable, () => (this.#silentBeats = 0));
  }

  /** #request sends a message on a stream of its own, which lasts as long as the signal. */
  async #request(encode, signal) {
    const { readable, writable } = await this.#transport.createBidirectionalStream();
    const request = { id: this.#newID(), stream: this.#reader(readable), writer: writable.getWriter(), signal };
    onAbort(signal, () => {
      request.stream.cancel(cancelled());
      request.writer.abort(cancelled()).catch(() => {}); // the relay was first
    });
    request.writer.write(encode(request.id)).catch(() => {}); // the answer says more
    return request;
  }

  async #answer({ stream, signal }, type) {
    let message;
    do message = await messages.readMessage(stream);
    while (message?.type === Type.goAway);
    signal.throwIfAborted();
    if (!message) throw new Error("the relay ended the request");
    if (message.type === Type.requestError) throw new Refusal(message);
    if (message.type !== type) throw new Violation(`a request is answered with the type ${message.type}`);
    return message;
  }

  async #greet(token) {
    const control = await this.#transport.createUnidirectionalStream();
    await control.getWriter().write(messages.setup(token));
  }

  async #accept() {
    const incoming = this.#transport.incomingUnidirectionalStreams.getReader();
    for (let next; !(next = await incoming.read()).done; ) {
      const stream = this.#reader(next.value);
      this.#read(stream)
        .catch((error) => error instanceof Violation && this.close(error)) // a reset costs only that stream
        .finally(() => stream.cancel(cancelled()));
    }
  }

  async #read(stream) {
    if (!(await stream.more())) return;
    const type = await stream.int();
    if (type === Type.setup) {
      await messages.readBody(stream, type);
      const message = await messages.readMessage(stream);
      this.close(message?.type === Type.goAway ? new GoingAway() : new Error("the relay ended its control stream"));
    } else if (type === FETCH_STREAM) {
      await deliver(fetchedObjects(stream), this.#fetches.get(await stream.int()));
    } else if (isSubgroup(type)) {
      const alias = await stream.big();
      if (!this.#subscriptions.has(alias)) await within(REORDERING, Promise.all(this.#unanswered));
      await deliver(subgroupObjects(stream, type), this.#subscriptions.get(alias));
    } else if (type !== PADDING_STREAM) {
      throw new Violation(`a stream has the type ${type}`);
    }
  }

  #beat() {
    if (++this.#silentBeats === BEATS_TO_PROBE) this.#probe?.();
    if (this.#silentBeats === BEATS_TO_GIVE_UP) this.close(new Error("it has stopped answering"));
  }
}

function register(routes, key, route) {
  routes.set(key, route);
  onAbort(route.signal, () => routes.get(key) === route && routes.delete(key));
}

/** deliver passes a stream's objects on, for as long as somebody wants them. */
async function deliver(objects, route) {
  if (!route) return;
  try {
    for await (const object of objects) {
      if (route.signal.aborted || !route.sink.take(object)) break;
    }
  } catch (error) {
    if (error instanceof Violation) throw error;
    if (!(error instanceof WebTransportError)) route.fail(error);
  } finally {
    route.streams++;
    route.onStreamEnd?.();
  }
}
