import type { Snapshot } from '../snapshot.js';
import { changeAt, type HistoryEntry } from './history.js';

/** What has become of an object. */
export interface Fate {
  /** The same for every state of one object, under whichever keys. */
  object: string;
  /** Its last key. */
  key: string;
  /** The revision that deleted it, if it is gone. */
  endedAt?: number;
}

/** Follows objects through the moves, deletions and restores that came after a revision. */
export class Lives {
  private constructor(
    private readonly snapshot: Snapshot,
    /** The keys that an object has left since. */
    private readonly vacated: ReadonlySet<string>,
    /** The old keys of the moves since, oldest first. */
    readonly moves: readonly { key: string; revision: number }[],
  ) {}

  static async from(snapshot: Snapshot, revision: number): Promise<Lives> {
    const rows = await snapshot.sql.all<Pick<HistoryEntry, 'key' | 'revision' | 'version' | 'moved'>>(
      'SELECT key, revision, version, moved FROM history WHERE revision >= ? AND (version IS NULL OR moved IS NOT NULL) ORDER BY revision',
      [revision],
    );
    const moves = rows.filter(({ version, moved }) => version === null && moved !== null);
    return new Lives(snapshot, new Set(rows.map(({ key }) => key)), moves);
  }

  /** Does not send the write's own changes to the database first, since history does not have them yet. */
  changeAt(key: string, revision: number): Promise<HistoryEntry | undefined> {
    return changeAt({ sql: this.snapshot.unbuffered }, key, revision);
  }

  /** The fate of what a key held at a revision. */
  async fateOf(key: string, revision: number): Promise<Fate> {
    for (let place = { key, revision }; ;) {
      const departure = this.vacated.has(place.key) ? await this.departureAfter(place) : undefined;
      if (!departure) return { object: place.key, key: place.key };
      const next = (await this.arrivalFrom(departure)) ?? (await this.returnAfter(departure, place.revision));
      if (!next) return { object: `${place.key}\n${departure.revision}`, key: place.key, endedAt: departure.revision };
      place = next;
    }
  }

  private first(condition: string, ...parameters: (string | number)[]): Promise<HistoryEntry | undefined> {
    return this.snapshot.unbuffered.get(
      `SELECT * FROM history WHERE ${condition} ORDER BY revision LIMIT 1`,
      parameters,
    );
  }

  /** An object that moves in has displaced the one that was there. */
  private departureAfter({ key, revision }: { key: string; revision: number }) {
    return this.first('key = ? AND revision > ? AND (version IS NULL OR moved IS NOT NULL)', key, revision);
  }

  private async arrivalFrom({ key, revision, moved }: HistoryEntry) {
    if (moved === null) return undefined;
    const arrival = 'revision = ? AND moved = ? AND key <> moved AND version IS NOT NULL';
    // After several moves in one atomic batch, only the last key knows of the first.
    return (await this.first(`key = ? AND ${arrival}`, moved, revision, key)) ?? this.first(arrival, revision, key);
  }

  /** A deleted object is back where its key next holds bytes that it has had since `since`. */
  private async returnAfter({ key, revision, version }: HistoryEntry, since: number) {
    const next = version === null ? await this.first('key = ? AND revision > ?', key, revision) : undefined;
    if (!next?.version || next.moved !== null) return undefined;
    const had = await this.first(
      'key = ? AND revision >= ? AND revision < ? AND version = ?',
      key,
      since,
      revision,
      next.version,
    );
    return had && next;
  }
}
