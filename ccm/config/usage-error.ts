/** Bad flags or config: the one kind of fault that ends the process, with its causes and no stack trace. */
export class UsageError extends Error {
  constructor(...causes: string[]) {
    super(causes.join('\n').replace(/[\u00a0\u2007\u202f]/g, '<no-break space>'));
  }
}
