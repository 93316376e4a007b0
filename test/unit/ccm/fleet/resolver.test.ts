import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { independentLookup } from '../../../../ccm/fleet/resolver.ts';

const RECORDS = {
  'api.team.svc.cluster.test': 1,
  'api.example.test': 2,
  'a.b.c.d.test': 3,
  'a.b.c.d.test.cluster.test': 4,
};

describe("the lookup of a tenant's server", () => {
  const server = createSocket('udp4');
  const held: (() => void)[] = [];
  let holding = true;
  let folder: string;
  let find: (name: string) => Promise<unknown>;

  before(async () => {
    // Just enough DNS: one A record for each known name, and nothing for any other question.
    server.on('message', (query, { port, address }) => {
      const labels: string[] = [];
      let at = 12;
      for (; query[at] > 0; at += query[at] + 1) labels.push(query.toString('ascii', at + 1, at + 1 + query[at]));
      const name = labels.join('.').toLowerCase();
      const record =
        query[at + 2] === 1 && RECORDS[name] ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, RECORDS[name]] : [];
      const head = [
        query[0],
        query[1],
        0x81,
        RECORDS[name] ? 0x80 : 0x83,
        0,
        1,
        0,
        Number(record.length > 0),
        0,
        0,
        0,
        0,
      ];
      const reply = () => server.send(Buffer.from([...head, ...query.subarray(12, at + 5), ...record]), port, address);
      if (holding && name.startsWith('hangs')) held.push(reply);
      else reply();
    });
    await once(server.bind(0, '127.0.0.1'), 'listening');
    folder = mkdtempSync(join(tmpdir(), 'resolver-'));
    const [hostsFile, resolvConf] = ['hosts', 'resolv.conf'].map((name) => join(folder, name));
    writeFileSync(hostsFile, '127.0.0.9\tother  Listed.test # api.example.test\r\n::1 listed.test\n');
    writeFileSync(resolvConf, 'search own.svc.cluster.test svc.cluster.test cluster.test\noptions edns0 ndots:4\n');
    const lookup = independentLookup({ hostsFile, resolvConf, servers: [`127.0.0.1:${server.address().port}`] });
    find = (name) =>
      new Promise((resolve) => lookup(name, { all: true }, (error, found) => resolve(error?.message ?? found)));
  });
  after(() => {
    server.close();
    rmSync(folder, { recursive: true });
  });

  it('takes the hosts file first, then the search list by its rule', async () => {
    expect(await find('listed.test')).to.eql([
      { address: '127.0.0.9', family: 4 },
      { address: '::1', family: 6 },
    ]);
    for (const [name, last] of Object.entries({
      'api.team.svc': 1,
      'api.example.test': 2,
      'api.example.test.': 2,
      'a.b.c.d.test': 3,
    })) {
      expect(await find(name), name).to.eql([{ address: `127.0.0.${last}`, family: 4 }]);
    }
    expect(await find('api.team.svc.')).to.equal('cannot resolve api.team.svc.: ENOTFOUND');
  });

  it('is not held up by others that hang', async () => {
    let ended = 0;
    const hanging = Array.from({ length: 20 }, (_, n) => find(`hangs${n}.test`).then(() => ended++));
    expect([await find('api.team.svc'), ended]).to.eql([[{ address: '127.0.0.1', family: 4 }], 0]);
    holding = false;
    for (const reply of held) reply();
    await Promise.all(hanging);
  });
});
