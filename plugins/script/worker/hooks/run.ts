// Running the handlers that follow each other in a chain on one event, and answering with their edits.
import { editsOf } from "../edits.ts"
import { HostError, messageOf } from "../errors.ts"
import type { Frame } from "../frame.ts"
import { SharedList } from "../lists.ts"
import { type Callback, type Plugin } from "../plugin.ts"
import { Snapshot } from "../snapshot.ts"
import type { Task } from "../task.ts"
import { Encoded, Export, collecting, decode, exported, finish } from "../values.ts"
import { httpRequestShape, httpResponseShape } from "./http.ts"
import { outcomeShape } from "./outcome.ts"

export type Event = Record<string, unknown>

/** Changes an event in place into what plugins expect, and gives the function that makes its wire form again. */
export type Shape = (event: Event, plugin: Plugin) => () => object

const conversationShape: Shape = (event) => {
  const lists = Object.entries(event).filter((entry): entry is [string, SharedList] => entry[1] instanceof SharedList)
  for (const [key, list] of lists) list.expose(event, key, key === "tools")
  // OpenCode's event has no `kind` in these hooks, whose names tell it.
  const { kind } = event
  event.kind = undefined
  return () => {
    event.kind = kind
    for (const [key, list] of lists) if (key in event) Object.defineProperty(event, key, { value: list.toWire() })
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
  constructor(
    plugin: Plugin,
    readonly callback: Callback,
    readonly shape: Shape | undefined,
  ) {
    super(plugin, callback)
  }
}

export function handler(plugin: Plugin, hook: string, callback: Callback): Export {
  if (typeof callback !== "function") throw new TypeError(`the handler for ${hook} is not a function`)
  return new Handler(plugin, callback, SHAPES[hook])
}

const UNCHANGED = new Encoded("")

/** What a target of the form `hook <depth> <timed> <handles…>` asks for. */
interface Route {
  target: string
  depth: number
  isTimed: boolean
  handlers: Handler[]
}

/** Nearly every call has the target of a recent one, and parsing it would cost more than the hooks do. */
const recent: Route[] = []
const ROUTES_KEPT = 16

function routeOf(target: string): Route {
  for (const route of recent) if (route.target === target) return route
  const [depth = 0, timed, ...handles] = target.split(" ").slice(1).map(Number)
  const route = { target, depth, isTimed: timed === 1, handlers: handles.map(exported) as Handler[] }
  recent.unshift(route)
  if (recent.length > ROUTES_KEPT) recent.pop()
  return route
}

class Crossing {
  private readonly event: Event
  private readonly sent: Snapshot
  private readonly toWire: (() => object) | undefined
  private began = 0

  constructor(
    private readonly frame: Frame,
    private readonly route: Route,
    private readonly task: Task,
  ) {
    const event = (this.event = decode<Event>(frame))
    this.sent = new Snapshot(event)
    const first = route.handlers[0]
    task.about = { sessionID: event.sessionID, kind: event.prompt ? "prompt" : event.kind }
    task.depth = route.depth
    this.toWire = first?.shape?.(event, first.plugin)
    if (route.isTimed) this.began = Bun.nanoseconds()
  }

  /** Runs the handlers from index `first` on. It makes a Promise only if one of them has to wait. */
  runFrom(first: number): Encoded | Promise<Encoded> {
    const { event, task } = this
    const { handlers } = this.route
    for (let index = first; index < handlers.length && !task.isCancelled; index++) {
      task.index = index
      const { plugin, callback } = handlers[index] as Handler
      if (task.plugin !== plugin) plugin.enter(task)
      const returned = callback(event)
      const pending = returned === undefined ? undefined : plugin.flavour.settle(returned, task)
      // An `async` handler that awaited nothing has finished already.
      if (pending instanceof Promise && Bun.peek.status(pending) !== "fulfilled")
        return this.resumeAfter(pending, index)
      this.recordTime()
    }
    try {
      return this.encodeEdits()
    } catch (error) {
      throw malformed(error)
    }
  }

  private encodeEdits(): Encoded {
    const edited = this.toWire ? this.toWire() : this.event
    const attachments: unknown[] = []
    const edits = collecting(attachments, () => editsOf(this.sent, edited, this.frame.body))
    return edits.length === 0 ? UNCHANGED : finish(JSON.stringify(edits), attachments)
  }

  private resumeAfter(pending: Promise<unknown>, index: number): Promise<Encoded> {
    this.task.since = performance.now()
    return pending.then(() => {
      this.recordTime()
      return this.runFrom(index + 1)
    })
  }

  private recordTime(): void {
    if (!this.route.isTimed) return
    const now = Bun.nanoseconds()
    this.task.times += `${now - this.began} `
    this.began = now
  }
}

export const runHooks = (frame: Frame, task: Task): unknown =>
  new Crossing(frame, routeOf(frame.target), task).runFrom(0)

const malformed = (error: unknown): HostError =>
  new HostError({ type: "invalid", message: `it returned a malformed event: ${messageOf(error)}` })
