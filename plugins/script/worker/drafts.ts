// The editor that a transform gets, as drafts of the host's rows.
//
// It knows no domain's rules. Writes are buffered, and the host is asked only when an answer depends on a rule: what a
// write came to, or whether an update creates its entry.
import { withStack } from "./errors.ts"
import { exchange, format, post, type Frame } from "./frame.ts"
import { unwrap } from "./link.ts"
import type { Callback, Plugin } from "./plugin.ts"
import { Encoded, collecting, decode, finish, parser } from "./values.ts"

/** Turns a row into what a plugin sees, and back. */
export interface Codec<T> {
  fromWire?: (row: never) => T
  toWire?: (draft: T) => unknown
}

/** After this many reads of single rows, and whenever their number has doubled since, the whole table is fetched. */
const BULK_AFTER = 8

/** Once this many writes have gathered they are sent early, so that the host applies them while more are encoded. */
const EARLY_BATCH = 200

export function runTransform(plugin: Plugin, transform: (drafts: Drafts) => void): Encoded {
  const drafts = new Drafts(plugin)
  try {
    transform(drafts)
    return drafts.end()
  } catch (error) {
    drafts.awaitEarlyWrites()
    throw withStack(error)
  }
}

export class Drafts {
  private readonly tables = new Map<string, Table<unknown>>()
  private batch: string[] = []
  private attachments: unknown[] = []
  /** Rows that were updated and are not written yet. */
  readonly updated = new Map<Row, Table<unknown>>()
  private hasEarlyWrites = false
  private hasEnded = false

  constructor(private readonly plugin: Plugin) {}

  /** The part of the editor with this path. */
  table<T>(path: string[] = [], codec: Codec<T> = {}): Table<T> {
    const name = JSON.stringify(path)
    let table = this.tables.get(name) as Table<T> | undefined
    if (!table) {
      table = new Table(this, name, codec)
      this.tables.set(name, table as Table<unknown>)
    }
    return table
  }

  /** A part that holds one optional value. */
  choice<T>(...path: string[]): { get: () => T | undefined; set: (value: T | undefined) => void } {
    return { get: () => this.table<T>(path).list()[0], set: (value) => this.table<T | undefined>(path).add(value) }
  }

  /** Buffers a call of the editor that may change any part of it. */
  call(method: string, input: unknown): void {
    this.write("call", "[]", method, input)
    for (const table of this.tables.values()) table.markStale()
  }

  /** Makes a call of the editor that changes nothing, and waits for its answer. */
  ask<T>(method: string, input?: unknown): T {
    this.write("call", "[]", method, input)
    return decode(this.exchange())
  }

  write(verb: string, path: string, key = "", value: unknown = null, entryNumber = 0): void {
    this.assertOpen()
    if (verb !== "put") for (const [row, table] of this.updated) table.writeBack(row)
    if (this.batch.length >= EARLY_BATCH) {
      const { attachments, body } = this.take()
      post(format("call", 0, "", attachments, body))
      this.hasEarlyWrites = true
    }
    const json = value instanceof Encoded ? value.body : collecting(this.attachments, () => JSON.stringify(value))
    this.batch.push(`["${verb}",${path},${JSON.stringify(String(key))},${entryNumber},${json ?? null}]`)
  }

  exchange(): Frame {
    const { attachments, body } = this.take()
    return unwrap(exchange(format("call", 1, "", attachments, body)))
  }

  /** Waits until the host has applied the early writes. The transform's answer uses the other socket, and must come later. */
  awaitEarlyWrites(): void {
    if (!this.hasEarlyWrites) return
    this.hasEarlyWrites = false
    unwrap(exchange(format("call", 1, "", "", "[]")))
  }

  assertOpen(): void {
    if (!this.hasEnded) return
    const problem =
      "an editor was used after its transform had returned; a transform must be synchronous, so load data first"
    this.plugin.warn(problem)
    throw new Error(problem)
  }

  end(): Encoded {
    for (const table of this.tables.values()) table.writeBackAll()
    this.awaitEarlyWrites()
    this.hasEnded = true
    return this.take()
  }

  private take(): Encoded {
    const batch = finish(`[${this.batch.join(",")}]`, this.attachments)
    this.batch = []
    this.attachments = []
    return batch
  }
}

interface Row {
  key: string
  /** The host gives an entry a new number when it is added, so this tells a replaced entry from an updated one. */
  entryNumber: number
  /** The row as the host has it, as far as is known here. */
  text: string
  parse: (json: string) => unknown
  /** What the plugin was given. It may change this in place at any time. */
  draft?: unknown
  /** The table's `epoch` when the row was read, or -1 after an update, which the host may have refused. */
  epoch: number
}

export class Table<T> {
  private rows = new Map<string, Row>()
  /** It is increased whenever a row may have been added or replaced, which makes every row read before it stale. */
  private epoch = 0
  /** Whether `rows` has every key of the table. */
  private isComplete = false
  /** Whether it also has every row exactly as the host does. */
  private isExact = false
  private singleReads = 0

  constructor(
    private readonly drafts: Drafts,
    private readonly path: string,
    private readonly codec: Codec<T>,
  ) {}

  readonly list = (): T[] => {
    if (!this.isExact) this.fetchAll()
    return Array.from(this.rows.values(), (row) => this.present(row))
  }

  readonly get = (key: string): T | undefined => {
    const row = this.find(key, "get")
    return row && this.present(row)
  }

  readonly update = (key: string, edit: Callback): void => {
    const row = this.find(key, "open")
    if (!row) return
    edit(this.present(row))
    row.epoch = -1
    this.isExact = false
    this.drafts.updated.set(row, this as Table<unknown>)
  }

  readonly add = (value: T): void => {
    this.drafts.write("add", this.path, "", this.toWire(value))
    this.markStale()
  }

  readonly remove = (key: string): void => {
    this.drafts.write("remove", this.path, key)
    this.rows.delete(key)
  }

  /** Notes that the host may have changed any row, so that rows are read again before they are used. */
  markStale(): void {
    this.epoch++
    this.isComplete = this.isExact = false
  }

  writeBack(row: Row): void {
    this.drafts.updated.delete(row)
    if (row.draft === undefined) return
    const value = this.toWire(row.draft as T)
    const text = JSON.stringify(value)
    if (text === row.text) return
    row.text = text
    // Without functions, the text that was compared is the text to send.
    const isPlain = !this.codec.toWire && row.parse === JSON.parse
    this.drafts.write("put", this.path, row.key, isPlain ? new Encoded(text) : value, row.entryNumber)
  }

  writeBackAll(): void {
    for (const row of this.rows.values()) this.writeBack(row)
  }

  private find(key: string, verb: "get" | "open"): Row | undefined {
    this.drafts.assertOpen()
    let row = this.rows.get(key)
    if (row?.epoch === this.epoch) return row
    if (!row && this.isComplete && verb === "get") return undefined
    if (row) this.writeBack(row)
    this.drafts.write(verb, this.path, key)
    row = this.read()[0]
    if (row) this.rows.set(key, row)
    else this.rows.delete(key)
    if (++this.singleReads >= BULK_AFTER && Number.isInteger(Math.log2(this.singleReads))) this.fetchAll()
    return this.rows.get(key)
  }

  private fetchAll(): void {
    this.writeBackAll()
    this.drafts.write("list", this.path)
    this.rows = new Map(this.read().map((row) => [row.key, row]))
    this.isComplete = this.isExact = true
  }

  /** Sends the batch, and gives the rows in the answer. A draft that the plugin holds is updated in place. */
  private read(): Row[] {
    const frame = this.drafts.exchange()
    const parse = parser(frame)
    const cells = frame.body ? frame.body.split("\t") : []
    const rows: Row[] = []
    for (let at = 0; at < cells.length; at += 3) {
      const fresh: Row = {
        key: JSON.parse(cells[at] ?? "") as string,
        entryNumber: Number(cells[at + 1]),
        text: cells[at + 2] ?? "",
        parse,
        epoch: this.epoch,
      }
      const held = this.rows.get(fresh.key)
      if (
        held?.entryNumber !== fresh.entryNumber ||
        typeof held.draft !== "object" ||
        held.draft === null ||
        fresh.key === ""
      ) {
        rows.push(fresh)
        continue
      }
      if (held.text !== fresh.text) {
        for (const field of Object.keys(held.draft)) Reflect.deleteProperty(held.draft, field)
        Object.assign(held.draft, this.present(fresh))
      }
      rows.push(Object.assign(held, { text: fresh.text, epoch: this.epoch }))
    }
    return rows
  }

  private present(row: Row): T {
    return (row.draft ??= this.codec.fromWire
      ? this.codec.fromWire(row.parse(row.text) as never)
      : row.parse(row.text)) as T
  }

  private toWire(value: T): unknown {
    return this.codec.toWire ? this.codec.toWire(value) : value
  }
}
