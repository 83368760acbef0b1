// A namespace is a list of byte strings that a publisher has chosen. These are
// its two spellings: an exact one for links, and a readable one.

const MAX_FIELDS = 32;
const MAX_BYTES = 4096;

const hex = (byte) => byte.toString(16).toUpperCase().padStart(2, "0");

/** toPath joins the fields with slashes, and percent-encodes every byte that a URL might not keep. */
export function toPath(namespace) {
  const escape = (byte) => (/[\w.~-]/.test(String.fromCharCode(byte)) ? String.fromCharCode(byte) : `%${hex(byte)}`);
  return namespace.map((field) => Array.from(field, escape).join("")).join("/");
}

/** fromPath undoes toPath, and takes what people type too. It returns nothing for what is no namespace. */
export function fromPath(path) {
  const unescape = (part, i) => (i % 2 ? [parseInt(part, 16)] : [...new TextEncoder().encode(part)]);
  const fields = path.split("/").filter(Boolean);
  const namespace = fields.map((field) => Uint8Array.from(field.split(/%([0-9a-f]{2})/i).flatMap(unescape)));
  const size = namespace.reduce((sum, field) => sum + field.length, "catalog".length);
  if (fields.length > 0 && fields.length <= MAX_FIELDS && size <= MAX_BYTES) return namespace;
}

/** visible spells out the characters that would hide, or reorder, the text around them. */
export const visible = (text) => text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\ufeff]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

export const toText = (namespace) => namespace.map((field) => visible(new TextDecoder("utf-8", { ignoreBOM: true }).decode(field))).join("/");
