import type pg from 'pg';
import { versionOf } from '../../base/digest.js';
import { outcomeUnknown, SheafError } from '../../base/errors.js';
import { settled } from '../../base/waiting.js';
import type { Parameter, Sql } from '../backend.js';
import { baseType, onConflict, type Row, type TableName, TABLES } from '../schema.js';
import { isRefusal, translate } from './failures.js';

const ARRAY_TYPES = { text: 'text[]', integer: 'bigint[]', bytes: 'bytea[]' };
const MAX_NAMED_STATEMENTS = 300;
const statements = new Map<string, { name?: string; text: string }>();

/** Numbers the parameters, and names the statement after its text, so that each connection parses it once. */
function statementFor(source: string): { name?: string; text: string } {
  const known = statements.get(source);
  if (known) return known;
  let count = 0;
  const text = source
    .replaceAll('NOT IN ?', '<> ALL(?)')
    .replaceAll('IN ?', '= ANY(?)')
    .replaceAll('?', () => `$${++count}`);
  if (statements.size >= MAX_NAMED_STATEMENTS) return { text };
  const statement = { name: `sheaf_${versionOf(text).slice(-32)}`, text };
  statements.set(source, statement);
  return statement;
}

/** One turn on a connection. */
export class PostgresSql implements Sql {
  /** The statements that were sent behind a failed one fail only because of it, so they all report the first. */
  private failure: SheafError | undefined;
  private ended = false;

  constructor(
    private readonly client: pg.ClientBase,
    private readonly isPooled: boolean,
  ) {}

  all<Result>(text: string, parameters: readonly Parameter[] = []): Promise<Result[]> {
    const statement = statementFor(text);
    // A named statement belongs to one server connection, which a pooler does not keep.
    return this.send({
      ...statement,
      name: this.isPooled ? undefined : statement.name,
      values: [...parameters],
    }) as Promise<Result[]>;
  }

  async get<Result>(text: string, parameters?: readonly Parameter[]): Promise<Result | undefined> {
    return (await this.all<Result>(text, parameters))[0];
  }

  async run(text: string, parameters?: readonly Parameter[]): Promise<void> {
    await this.all(text, parameters);
  }

  async upsert<Name extends TableName>(table: Name, rows: readonly Row<Name>[]): Promise<void> {
    if (rows.length === 0) return;
    const columns = Object.entries(TABLES[table].columns);
    const arrays = columns.map(([, type]) => `?::${ARRAY_TYPES[baseType(type)]}`).join(', ');
    const values = columns.map(([column]) => rows.map((row) => row[column as keyof Row<Name>]));
    await this.all(`INSERT INTO ${table} SELECT * FROM unnest(${arrays}) ${onConflict(table)}`, values as Parameter[]);
  }

  /** Several statements with no parameters, in one round trip. Returns the rows of the last. */
  script(text: string): Promise<unknown[]> {
    return this.send({ text });
  }

  /** Ends a transaction that has only read. Unless a pooler is in between, the next can be sent right behind it. */
  async finish(): Promise<void> {
    const ending = settled(this.run('COMMIT'));
    if (this.isPooled) await ending;
  }

  /** Only the server's own refusal shows that a commit did not land. */
  async commit(): Promise<void> {
    if (this.failure) throw this.failure;
    const { command } = await this.client.query('COMMIT').catch((error: unknown) => {
      throw isRefusal(error) ? translate(error) : outcomeUnknown(translate(error), undefined);
    });
    if (command !== 'COMMIT') throw new SheafError('RUNTIME', 'PostgreSQL rolled the transaction back');
  }

  /** From here on a straggler would run by itself, or inside another caller's transaction. */
  end(): void {
    this.ended = true;
  }

  private async send(query: pg.QueryConfig): Promise<unknown[]> {
    if (this.ended) throw new SheafError('RUNTIME', 'the transaction has ended');
    try {
      // A script gives a result for each of its statements.
      const results = [await this.client.query<object>(query)].flat();
      return results.at(-1)?.rows ?? [];
    } catch (error) {
      this.failure ??= translate(error);
      throw this.failure;
    }
  }
}
