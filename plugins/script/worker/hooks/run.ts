// Running neighbouring hooks on one event.
import { HostError, messageOf } from "../errors.ts"
import type { Frame } from "../frame.ts"
import { SharedList } from "../lists.ts"
import { andThen, type Callback, type Plugin } from "../plugin.ts"
import type { Task } from "../task.ts"
import { Encoded, Export, decode, encode, exported } from "../values.ts"
import { httpRequestShape, httpResponseShape } from "./http.ts"
import { outcomeShape } from "./outcome.ts"

export type Event = Record<string, unknown>

/** Changes an event in place into what plugins expect, and gives the function that makes its wire form again. */
export type Shape = (event: Event, plugin: Plugin) => () => unknown

const conversationShape: Shape = (event) => {
  const lists = Object.entries(event).filter((entry): entry is [string, SharedList] => entry[1] instanceof SharedList)
  for (const [key, list] of lists) list.expose(event, key, key === "tools")
  // OpenCode leaves it out here, where the hook's name says it.
  const { kind } = event
  event.kind = undefined
  return () => {
    event.kind = kind
    for (const [key, value] of lists) if (key in event) Object.defineProperty(event, key, { value })
    return event
  }
}

/** Every other event is plain JSON. */
const SHAPES: Record<string, Shape | undefined> = {
  "tool.execute.after": outcomeShape,
  "session.context": conversationShape,
  "session.compaction": conversationShape,
  "session.generate": conversationShape,
  "session.title": conversationShape,
  "session.http.request": httpRequestShape,
  "session.http.response": httpResponseShape,
}

class Handler extends Export<Event> {
  shape: Shape | undefined
}

export function handler(plugin: Plugin, hook: string, callback: Callback): Export {
  if (typeof callback !== "function") throw new TypeError(`the handler for ${hook} is not a function`)
  return Object.assign(new Handler(plugin, (event, task) => plugin.flavour.settle(callback(event), task)), {
    shape: SHAPES[hook],
  })
}

const UNCHANGED = new Encoded("")

/** `numbers` are the depth, whether to time the handlers, and their handles. */
export function runHooks(frame: Frame, task: Task, numbers: number[]): unknown {
  const event = decode<Event>(frame)
  const handlers = numbers.slice(2).map(exported) as Handler[]
  const isTimed = numbers[1] === 1
  task.about = { sessionID: event.sessionID, kind: event.prompt ? "prompt" : event.kind }
  const toWire = handlers[0]?.shape?.(event, handlers[0].plugin)
  task.depth = numbers[0] ?? 0

  let began = isTimed ? Bun.nanoseconds() : 0
  const lap = (): void => {
    const now = Bun.nanoseconds()
    task.note += `${now - began} `
    began = now
  }
  const runFrom = (first: number): unknown => {
    for (let index = first; index < handlers.length && !task.isCancelled; index++) {
      task.index = index
      const pending = handlers[index]?.invoke(event, task)
      if (pending instanceof Promise) {
        task.since = performance.now()
        return pending.then(() => (isTimed && lap(), runFrom(index + 1)))
      }
      if (isTimed) lap()
    }
    return undefined
  }
  return andThen(runFrom(0), () => {
    try {
      const edited = encode(toWire ? toWire() : event)
      return edited.body === frame.body && !frame.attachments ? UNCHANGED : edited
    } catch (error) {
      throw malformed(error)
    }
  })
}

const malformed = (error: unknown): HostError =>
  new HostError({ type: "invalid", message: `it returned a malformed event: ${messageOf(error)}` })
