// What the host has told this worker about itself.
import type { Greeting } from "./types.ts"

const PROTOCOL = 2

export const host = { maxBytes: Infinity } as Greeting

export function greet(greeting: Greeting): void {
  if (greeting.protocol !== PROTOCOL)
    throw new Error(`the host speaks protocol ${greeting.protocol}, and this worker ${PROTOCOL}`)
  Object.assign(host, greeting)
}
