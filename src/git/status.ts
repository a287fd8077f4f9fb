import { fetchTip, landedCommit } from './catch-up.js';
import { ABSENT, changedEntries } from './reading.js';
import { redact } from './remote-url.js';
import { inSession, type SyncHost } from './session.js';
import { isUnder, readLink } from './settings.js';
import { readOutgoing, readUnsettled } from './sync.js';

/** What a sync would have to do. It fetches into the private repository, and changes nothing else. */
export function syncStatus(host: SyncHost) {
  return inSession(host, async (session) => {
    const link = await host.store.read(({ sql }) => readLink(sql));
    const tip = await fetchTip(session, link);
    const landed = tip === undefined || tip === link.commit ? undefined : await landedCommit(session, tip);
    const published = landed?.payload.kind === 'sync' ? landed.payload : undefined;
    const base = published ? (landed?.commit ?? null) : link.commit;
    const entries = tip === undefined || tip === base ? [] : await changedEntries(session.git, base, tip);
    const sent = new Map<string, string | undefined>([
      ...(published?.gone.map((key) => [key, undefined] as const) ?? []),
      ...(published?.bases.map(({ key, version }) => [key, version] as const) ?? []),
    ]);
    return host.store.read(async ({ sql, state }) => {
      const { outgoing, held } = await readOutgoing(sql, link, host.actor);
      const row = (key: string, present: boolean) => ({ key, action: present ? 'written' : 'deleted' });
      const unpublished = outgoing
        .filter(({ key, content }) => !sent.has(key) || sent.get(key) !== content?.version)
        .map(({ key, content }) => row(key, content !== undefined));
      const incoming = entries
        .map(({ path, mode }) => row(path.normalize('NFC'), mode !== ABSENT))
        .filter(({ key }) => !isUnder(link.exclude, key));
      const unsettled = await readUnsettled(sql);
      return {
        url: redact(link.url),
        branch: link.branch,
        pull_only: link.mode === 'pull',
        commit: link.commit,
        remote_commit: tip ?? null,
        revision: state.revision,
        unpublished,
        incoming,
        conflicts: unsettled.conflicts,
        held: [...unsettled.held, ...held],
        roster_blocked: unsettled.roster !== undefined,
      };
    });
  });
}
