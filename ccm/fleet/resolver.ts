import type { LookupAddress } from 'node:dns';
import { Resolver } from 'node:dns/promises';
import { readFileSync } from 'node:fs';
import { isIP, type LookupFunction } from 'node:net';

export interface ResolverOptions {
  hostsFile?: string;
  resolvConf?: string;
  /** Instead of the system's name servers. */
  servers?: string[];
}

/** The words of each line, without comments. A file that cannot be read has none. */
function linesOf(path: string): string[][] {
  try {
    return readFileSync(path, 'utf8')
      .split('\n')
      .map((line) =>
        line
          .replace(/[#;].*/, '')
          .trim()
          .toLowerCase()
          .split(/\s+/),
      );
  } catch {
    return [];
  }
}

/** The full names to try, in the order that resolv.conf gives. */
function candidatesFor(name: string, conf: string[][]): string[] {
  if (name.endsWith('.')) return [name];
  const [, ...domains] = conf.findLast(([word]) => word === 'search' || word === 'domain') ?? [];
  const option = conf.flat().findLast((word) => /^ndots:\d+$/.test(word)) ?? 'ndots:1';
  const searched = domains.map((domain) => `${name}.${domain}`);
  return name.split('.').length > Number(option.slice('ndots:'.length)) ? [name, ...searched] : [...searched, name];
}

/**
 * Finds tenants' servers in the hosts file and DNS. The system's own lookup runs on two threads for the whole process,
 * so two tenants whose name servers hang would keep all others, and the infra cluster, from being dialled.
 */
export function independentLookup(options: ResolverOptions = {}): LookupFunction {
  const { hostsFile = '/etc/hosts', resolvConf = '/etc/resolv.conf', servers } = options;
  const resolver = new Resolver({ timeout: 1500, tries: 2 });
  if (servers) resolver.setServers(servers);

  async function find(name: string): Promise<string[]> {
    const listed = linesOf(hostsFile).flatMap(([address = '', ...names]) =>
      isIP(address) && names.includes(name) ? address : [],
    );
    if (listed.length > 0) return listed;
    let code = 'ENOTFOUND';
    for (const candidate of candidatesFor(name, linesOf(resolvConf))) {
      const ask = (type: 'resolve4' | 'resolve6'): Promise<string[]> =>
        resolver[type](candidate).catch((error: unknown) => {
          const { code: own = code } = error as NodeJS.ErrnoException;
          if (own !== 'ENOTFOUND' && own !== 'ENODATA') code = own;
          return [];
        });
      const found = (await Promise.all([ask('resolve4'), ask('resolve6')])).flat();
      if (found.length > 0) return found;
    }
    throw Object.assign(new Error(`cannot resolve ${name}: ${code}`), { code });
  }

  return (name, { all }, answer) => {
    find(name.toLowerCase()).then(
      (found) => {
        const addresses = found.map((address): LookupAddress => ({ address, family: isIP(address) }));
        answer(null, all ? addresses : (found[0] ?? ''), addresses[0]?.family);
      },
      (error: unknown) => answer(error as Error, []),
    );
  };
}
