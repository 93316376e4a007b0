export type Labels = Readonly<Record<string, string>>;

/** A reason and a message for an Event on a tenant's object. */
export interface Notice {
  reason: string;
  message: string;
}
