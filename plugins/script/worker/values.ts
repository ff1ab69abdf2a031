// Values as JSON text, with the functions in them as counted handles.
import { format, type Frame } from "./frame.ts"
import { host } from "./host.ts"
import { call } from "./link.ts"
import { SharedList, type ListItems } from "./lists.ts"
import { send } from "./output.ts"
import type { Plugin } from "./plugin.ts"
import type { Cancellable, Task } from "./task.ts"

/** A value that is JSON text already. */
export class Encoded {
  constructor(
    readonly body: string,
    readonly attachments = "",
  ) {}
}

/** The attachments of the value being encoded. Each adds itself in its `toJSON`, which is faster than a replacer. */
let outgoing: unknown[] | undefined

/** Adds an attachment to the frame being encoded, and gives its marker. If none is being encoded, gives `otherwise`. */
export function attach(attachment: () => unknown, otherwise: string): string {
  if (!outgoing) return otherwise
  outgoing.push(attachment())
  return `${host.marker}${outgoing.length - 1}`
}

/** Runs `write` with attachments going to `attachments`, so that several texts can share one frame. */
export function collecting<T>(attachments: unknown[], write: () => T): T {
  const outer = outgoing
  outgoing = attachments
  try {
    return write()
  } finally {
    outgoing = outer
  }
}

/** `JSON.stringify` escapes only the surrogates that have no partner, and the host cannot read those. */
const wellFormed = (json: string): string =>
  json.includes("\\ud")
    ? json.replace(/\\(?:\\|ud[89a-f]..)/g, (escape) => (escape === "\\\\" ? escape : "\ufffd"))
    : json

/** Makes JSON text and its attachments ready for a frame. It throws if they are over the size limit. */
export function finish(body: string, attachments: unknown[]): Encoded {
  const encoded = new Encoded(wellFormed(body), attachments.length > 0 ? wellFormed(JSON.stringify(attachments)) : "")
  const { maxBytes } = host
  // A UTF-16 unit takes at most three bytes, so most values need no count of their bytes.
  const mayBeTooLong = (encoded.body.length + encoded.attachments.length) * 3 > maxBytes
  if (mayBeTooLong && Buffer.byteLength(encoded.body) + Buffer.byteLength(encoded.attachments) > maxBytes) {
    throw new RangeError(`it is over the limit of ${maxBytes >> 20} MiB`)
  }
  return encoded
}

export function encode(value: unknown): Encoded {
  if (value instanceof Encoded) return value
  const attachments: unknown[] = []
  return finish(collecting(attachments, () => JSON.stringify(value) as string | undefined) ?? "", attachments)
}

/** Gives a function that parses JSON texts from this frame, with its markers turned into what they stand for. */
export function parser(frame: Frame): (json: string) => unknown {
  if (!frame.attachments) return JSON.parse
  const attachments = (JSON.parse(frame.attachments) as (number | ListItems)[]).map((each, index) =>
    typeof each === "number" ? new HostFunction(each, `${host.marker}${index}`) : new SharedList(each, index),
  )
  const revive = (value: unknown): unknown => {
    if (typeof value === "string")
      return value.startsWith(host.marker) ? attachments[Number(value.slice(host.marker.length))] : value
    if (typeof value !== "object" || value === null) return value
    const fields = value as Record<string, unknown>
    for (const key of Object.keys(fields)) fields[key] = revive(fields[key])
    return value
  }
  return (json) => revive(JSON.parse(json))
}

export const decode = <T>(frame: Frame): T => (frame.body ? parser(frame)(frame.body) : undefined) as T

const unreachable = new FinalizationRegistry<number>((handle) => send(format("release", handle)))

/** A function of the host. It is released when it is collected, or before by `release`. */
export class HostFunction<Input = unknown, Output = unknown> {
  constructor(
    private readonly handle: number,
    private readonly marker: string,
  ) {
    unreachable.register(this, handle, this)
  }

  call(input: Input, caller?: Cancellable): Promise<Output> {
    return call("fn", this.handle, input, caller)
  }

  release(): void {
    if (unreachable.unregister(this)) send(format("release", this.handle))
  }

  toJSON(): string {
    return attach(() => -this.handle, this.marker)
  }
}

let lastHandle = 0
const exports = new Map<number, Export>()

/** A function that the host may call. Each time it is sent it gets a handle, which the host releases. */
export class Export<Input = never> {
  constructor(
    readonly plugin: Plugin,
    readonly run: (input: Input, task: Task) => unknown,
  ) {}

  invoke(input: unknown, task: Task): unknown {
    this.plugin.enter(task)
    return this.run(input as Input, task)
  }

  toJSON(): string {
    const handle = ++lastHandle
    const register = (): number => {
      exports.set(handle, this)
      return handle
    }
    // Outside a frame the text is new each time, so a draft that holds a function always counts as changed.
    return attach(register, `function ${handle}`)
  }
}

export function exported(handle: number): Export {
  const found = exports.get(handle)
  if (!found) throw new Error("the function has been released")
  return found
}

export const release = (handle: number): void => void exports.delete(handle)
