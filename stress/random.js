import { createHash } from 'node:crypto';

/** Choices that a seed repeats. */
export class Random {
  #draws = 0;

  constructor(seed) {
    this.seed = seed;
  }

  /** A sequence of its own, for work whose timing must not change the choices of other work. */
  fork(name) {
    return new Random(`${this.seed}/${name}`);
  }

  bytes(size) {
    return createHash('shake128', { outputLength: size }).update(`${this.seed}:${this.#draws++}`).digest();
  }

  /** From 0 up to 1. */
  fraction() {
    return this.bytes(4).readUInt32BE() / 2 ** 32;
  }

  below(limit) {
    return Math.floor(this.fraction() * limit);
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  document(words = 30) {
    return Buffer.from(
      `---\ntype: Note\n---\n${this.bytes(words * 3)
        .toString('hex')
        .replace(/.{6}/g, '$& ')}\n`,
    );
  }
}
