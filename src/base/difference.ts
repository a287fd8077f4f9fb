/**
 * Bytes described in terms of others, their base. The format is Sheaf's own, since it must be plain enough to apply
 * with `sqlite3`, and a chain of them must be readable without building each version on the way.
 */
export interface Difference {
  /** In order. Each is copied from that offset of the base, or taken next from `literals` where the offset is -1. */
  pieces: [offset: number, length: number][];
  literals: Buffer;
}

const LITERAL = -1;
/** The shortest run that is looked for in the base. */
const BLOCK = 32;
/** So many new bytes are taken as they are before the whole base is searched. */
const SMALL_EDIT = 256;

/** Undefined where more than `mostLiterals` bytes are not in the base. */
export function differenceOf(target: Buffer, base: Buffer, mostLiterals: number): Difference | undefined {
  const pieces: Difference['pieces'] = [];
  const literals: Buffer[] = [];
  let allowance = mostLiterals;
  let covered = 0;
  const takeLiterally = (end: number) => {
    if (end === covered) return;
    pieces.push([LITERAL, end - covered]);
    literals.push(target.subarray(covered, end));
    allowance -= end - covered;
  };

  const blocks = new BlockFinder(base);
  // Most edits leave the rest as it was, or as it was but for its distance from the start.
  let shift = 0;
  const shiftAtEnd = base.length - target.length;
  for (let at = 0; at + BLOCK <= target.length;) {
    if (at - covered > allowance) return undefined;
    let offset: number | undefined;
    if (sameBlock(target, at, base, at + shift)) offset = at + shift;
    else if (sameBlock(target, at, base, at + shiftAtEnd)) offset = at + shiftAtEnd;
    else if (at - covered > SMALL_EDIT) offset = blocks.find(target, at);
    if (offset === undefined) {
      at++;
      continue;
    }
    shift = offset - at;
    let start = at;
    while (start > covered && target[start - 1] === base[start + shift - 1]) start--;
    takeLiterally(start);
    at += commonLength(target.subarray(at), base.subarray(offset));
    pieces.push([start + shift, at - start]);
    covered = at;
  }
  takeLiterally(target.length);
  return allowance < 0 ? undefined : { pieces, literals: Buffer.concat(literals) };
}

function sameBlock(a: Buffer, inA: number, b: Buffer, inB: number): boolean {
  let length = 0;
  while (length < BLOCK && a[inA + length] === b[inB + length]) length++;
  return length === BLOCK;
}

function commonLength(a: Buffer, b: Buffer): number {
  const most = Math.min(a.length, b.length);
  let length = 0;
  for (const step of [65_536, 256, 1])
    while (length + step <= most && a.compare(b, length, length + step, length, length + step) === 0) length += step;
  return length;
}

/** Finds a block anywhere in the base. Its table is built on first use, which one small edit never comes to. */
class BlockFinder {
  private offsets: Int32Array | undefined;

  constructor(private readonly base: Buffer) {}

  find(target: Buffer, at: number): number | undefined {
    this.offsets ??= this.build();
    const offset = this.offsets[hashOf(target, at) % this.offsets.length] ?? 0;
    return sameBlock(target, at, this.base, offset) ? offset : undefined;
  }

  private build(): Int32Array {
    const offsets = new Int32Array(2 * Math.ceil(this.base.length / BLOCK) + 1);
    for (let offset = 0; offset + BLOCK <= this.base.length; offset += BLOCK)
      offsets[hashOf(this.base, offset) % offsets.length] = offset;
    return offsets;
  }
}

function hashOf(bytes: Buffer, start: number): number {
  let hash = 0;
  for (let at = start; at < start + BLOCK; at++) hash = Math.imul(hash ^ (bytes[at] ?? 0), 16_777_619);
  return hash >>> 1;
}

/** Part of the result that is still to be found: where it goes, and where it is in the version in hand. */
interface Gap {
  to: number;
  from: number;
  length: number;
}

/**
 * The bytes of the first difference in a chain, in which each has the next as its base and the last has `whole`.
 * Each byte is copied once. A damaged chain gives wrong bytes, which the digest then shows.
 */
export function rebuild(size: number, chain: readonly Difference[], whole: Buffer): Buffer {
  const parts: { to: number; bytes: Buffer }[] = [];
  const take = (source: Buffer, { to, from, length }: Gap) =>
    parts.push({ to, bytes: source.subarray(from, from + length) });
  let gaps: Gap[] = [{ to: 0, from: 0, length: size }];
  for (const { pieces, literals } of chain) {
    const placed = placePieces(pieces);
    const remaining: Gap[] = [];
    for (const gap of gaps) {
      const end = gap.from + gap.length;
      for (let at = pieceHolding(placed, gap.from); at < placed.length; at++) {
        const piece = placed[at];
        if (!piece || piece.start >= end) break;
        const start = Math.max(gap.from, piece.start);
        const length = Math.min(end, piece.end) - start;
        const part = { to: gap.to + start - gap.from, from: piece.from + start - piece.start, length };
        if (piece.isLiteral) take(literals, part);
        else remaining.push(part);
      }
    }
    gaps = remaining;
  }
  for (const gap of gaps) take(whole, gap);
  // An earlier state of a log is one run of the whole.
  if (parts[0]?.bytes.length === size) return parts[0].bytes;
  const result = Buffer.alloc(size);
  for (const { to, bytes } of parts) bytes.copy(result, to);
  return result;
}

/** Each piece with its place in its own version, and in the base or the literals. */
function placePieces(pieces: Difference['pieces']) {
  let end = 0;
  let literalsUsed = 0;
  return pieces.map(([offset, length]) => {
    const isLiteral = offset === LITERAL;
    const piece = { start: end, end: end + length, from: isLiteral ? literalsUsed : offset, isLiteral };
    end += length;
    if (isLiteral) literalsUsed += length;
    return piece;
  });
}

function pieceHolding(pieces: readonly { end: number }[], position: number): number {
  let low = 0;
  let high = pieces.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((pieces[middle]?.end ?? 0) <= position) low = middle + 1;
    else high = middle;
  }
  return low;
}
