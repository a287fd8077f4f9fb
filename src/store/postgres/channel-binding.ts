import pg from 'pg';
import { SystemFailure } from '../../base/errors.js';

/**
 * A client for `channel_binding=require`. The driver binds its login to the TLS connection where the server offers
 * that. This one refuses every other login, before any password is sent.
 */
export class ChannelBindingClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    const { connection } = this;
    let isBound = false;
    const refuse = () => {
      const message = 'channel_binding=require, and the server offered no login that is bound to TLS';
      connection.emit('error', new SystemFailure('RUNTIME', message, { details: { reason: 'tls' } }));
      connection.stream.destroy();
    };
    connection.on('authenticationCleartextPassword', refuse);
    connection.on('authenticationMD5Password', refuse);
    connection.on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
      if (!config?.ssl || !mechanisms.includes('SCRAM-SHA-256-PLUS')) refuse();
    });
    connection.on('authenticationSASLFinal', () => {
      isBound = true;
    });
    connection.on('authenticationOk', () => {
      if (!isBound) refuse();
    });
  }
}
