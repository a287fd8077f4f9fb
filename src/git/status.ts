import { fetchTip, landedCommit } from './catch-up.js';
import { readOutgoing } from './outbox.js';
import { ABSENT, changedEntries } from './reading.js';
import { redact } from './remote-url.js';
import { inSession, type SyncHost } from './session.js';
import { readUnsettled } from './sync.js';
import { isUnder, readUpstream } from './upstream.js';

/** What a sync would have to do. It fetches into the private repository, and changes nothing else. */
export function readSyncStatus(host: SyncHost) {
  return inSession(host, { mayPublish: false }, async (session) => {
    const upstream = await host.store.read(readUpstream);
    const tip = await fetchTip(session, upstream);
    const landed = tip === undefined || tip === upstream.commit ? undefined : await landedCommit(session, tip);
    const published = landed?.payload.kind === 'sync' ? landed.payload : undefined;
    const base = published ? (landed?.commit ?? null) : upstream.commit;
    const entries = tip === undefined || tip === base ? [] : await changedEntries(session.git, base, tip);
    const sent = new Map<string, string | undefined>([
      ...(published?.gone.map((key) => [key, undefined] as const) ?? []),
      ...(published?.bases.map(({ key, version }) => [key, version] as const) ?? []),
    ]);
    return host.store.read(async (snapshot) => {
      const { outgoing, held } = await readOutgoing(snapshot, upstream, host.actor);
      const row = (key: string, present: boolean) => ({ key, action: present ? 'written' : 'deleted' });
      const unpublished = outgoing
        .filter(({ key, content }) => !sent.has(key) || sent.get(key) !== content?.version)
        .map(({ key, content }) => row(key, content !== undefined));
      const incoming = entries
        .map(({ path, mode }) => row(path.normalize('NFC'), mode !== ABSENT))
        .filter(({ key }) => !isUnder(upstream.exclude, key));
      const unsettled = await readUnsettled(snapshot);
      return {
        url: redact(upstream.url),
        branch: upstream.branch,
        pull_only: upstream.mode === 'pull',
        commit: upstream.commit,
        remote_commit: tip ?? null,
        revision: snapshot.state.revision,
        unpublished,
        incoming,
        conflicts: unsettled.conflicts,
        held: [...unsettled.held, ...held],
        roster_blocked: unsettled.roster !== undefined,
      };
    });
  });
}
