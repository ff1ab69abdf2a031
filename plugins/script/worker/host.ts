// What the host has told this worker about itself.
const PROTOCOL = 2

export interface Greeting {
  protocol: number
  /** What the strings that stand for attachments start with. */
  marker: string
  maxBytes: number
  app: { name: string; version: string; channel: string }
  location: { directory: string; project: { id: string; directory: string; canonical: string } }
  /** The paths of the context's calls, such as `agent.get`. */
  operations: string[]
  /** The folder of the packages that the host supplies. */
  provided: string
}

export const host = { maxBytes: Infinity } as Greeting

export function greet(greeting: Greeting): void {
  if (greeting.protocol !== PROTOCOL)
    throw new Error(`the host speaks protocol ${greeting.protocol}, and this worker ${PROTOCOL}`)
  Object.assign(host, greeting)
}
