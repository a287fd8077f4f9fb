import type pg from 'pg';
import type { Parameter, Sql } from '../backend.js';
import { baseType, onConflict, type Row, type TableName, TABLES } from '../schema.js';
import { translate } from './failures.js';

const ARRAY_TYPES = { text: 'text[]', integer: 'bigint[]', bytes: 'bytea[]' };
const MAX_NAMED_STATEMENTS = 300;
const statements = new Map<string, { name?: string; text: string }>();

/** Numbers the parameters, and names the statement so that each connection parses it once. */
function statementFor(source: string): { name?: string; text: string } {
  const known = statements.get(source);
  if (known) return known;
  let count = 0;
  const text = source.replace(/(IN )?\?/g, (_mark, list?: string) => (list ? `= ANY($${++count})` : `$${++count}`));
  if (statements.size >= MAX_NAMED_STATEMENTS) return { text };
  const statement = { name: `s${statements.size}`, text };
  statements.set(source, statement);
  return statement;
}

export class PostgresSql implements Sql {
  constructor(private readonly client: pg.ClientBase) {}

  async all<Result>(text: string, parameters: readonly Parameter[] = []): Promise<Result[]> {
    try {
      return (await this.client.query({ ...statementFor(text), values: [...parameters] })).rows as Result[];
    } catch (error) {
      throw translate(error);
    }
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
}
