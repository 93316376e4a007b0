/** What controllers ask of a cloud. Nothing else is watched, and no other permission is needed. */
export interface CloudNeeds {
  instances?: boolean;
  /** VMs, which tell a stopped machine from a deleted one. */
  machines?: boolean;
  restarts?: boolean;
  /** To have machines prefer a zone. It takes `machines` too. */
  keepsZones?: boolean;
  /** To know whether a guest has really stopped. It takes `machines` too. */
  downtimes?: boolean;
  hosts?: boolean;
  /** To keep records on VMs and to migrate them. It takes `machines` and `hosts` too. */
  steers?: boolean;
  /** To know of load balancers. */
  readLoadBalancers?: boolean;
  /** To make and remove them. */
  loadBalancers?: boolean;
  endpoints?: boolean;
}

/** All that any of them needs. */
export function allNeeds(each: readonly CloudNeeds[]): CloudNeeds {
  return Object.fromEntries(each.flatMap((needs) => Object.entries(needs).filter(([, value]) => value === true)));
}
