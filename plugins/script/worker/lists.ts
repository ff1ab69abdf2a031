// Lists that come again and again with few changes, such as a conversation. Only new and changed items cross.
import { editsOf } from "./edits.ts"
import { originsOf, type Origins } from "./origins.ts"
import { Snapshot } from "./snapshot.ts"
import { attach } from "./values.ts"

/** A list as the host's `lists` module describes it. */
export interface ListItems {
  first: number
  kept: number
  items: (number | [number, unknown])[]
}

/** Items as the host has them. Plugins get copies. */
const known = new Map<number, unknown>()
/** The last list that began with each item. */
const latest = new Map<number, unknown[]>()

export function forget(numbers: number[]): void {
  for (const number of numbers) known.delete(number)
  latest.clear()
}

/** Makes a deep copy, and adds each object and array in it to `parts`. Long strings cost nothing, as they are shared. */
function copy(value: unknown, parts: object[]): unknown {
  if (typeof value !== "object" || value === null) return value
  if (Array.isArray(value)) {
    const items: unknown[] = value.slice()
    parts.push(items)
    for (let index = 0; index < items.length; index++) items[index] = copy(items[index], parts)
    return items
  }
  const fields: Record<string, unknown> = { ...value }
  parts.push(fields)
  for (const key in fields) if (typeof fields[key] === "object") fields[key] = copy(fields[key], parts)
  return fields
}

export class SharedList {
  private readonly originals: unknown[]
  /** The copies of the items, as they were handed to the plugin. */
  private copies: unknown[] = []
  /** Every object and array in the copies, in the order of their making, and where each item's begin. */
  private readonly parts: object[] = []
  private readonly starts: number[] = []
  /** The list as the plugin has it, once the plugin has read or replaced it. */
  private edited: { value: unknown } | undefined

  constructor(
    { first, kept, items }: ListItems,
    private readonly index: number,
  ) {
    this.originals = latest.get(first)?.slice(0, kept) ?? []
    for (const item of items) {
      if (typeof item !== "number") known.set(item[0], item[1])
      this.originals.push(typeof item === "number" ? known.get(item) : item[1])
    }
    latest.set(first, this.originals)
  }

  /**
   * Makes `owner[key]` an ordinary array, which is not even copied unless a plugin looks at it.
   * A lone value is shared as a list of one, and `owner[key]` is then that value.
   */
  expose(owner: object, key: string, isLone = false): void {
    const items = (): unknown => {
      this.edited ??= { value: this.makeCopies() }
      return this.edited.value
    }
    Object.defineProperty(owner, key, {
      configurable: true,
      enumerable: true,
      get: () => (isLone ? (items() as unknown[])[0] : items()),
      set: (value: unknown) => {
        this.edited = { value: isLone ? [value] : value }
      },
    })
  }

  private makeCopies(): unknown[] {
    this.copies = this.originals.map((original) => {
      this.starts.push(this.parts.length)
      return copy(original, this.parts)
    })
    return [...this.copies]
  }

  /** This list itself if no plugin changed it, or else a value whose JSON tells the host of the changes. */
  toWire(): unknown {
    if (!this.edited) return this
    const { value } = this.edited
    // The host says what is wrong with anything but a list of objects.
    if (!Array.isArray(value) || !value.every(isObject)) return value
    const items = this.describe(value)
    const changed = items.findIndex((item, at) => item !== at)
    if (changed < 0 && items.length === this.originals.length) return this
    const kept = changed < 0 ? items.length : changed
    return { toJSON: () => attach(() => ({ of: this.index, kept, items: items.slice(kept) }), "") }
  }

  /** Gives for each item its old index if it is unchanged, `[old index, edits]` if it is changed, or else itself. */
  private describe(items: object[]): unknown[] {
    const { copies, originals } = this
    const origins = items.every((item, at) => item === copies[at]) ? [...items.keys()] : this.originsOf(items)
    return items.map((item, at) => {
      const origin = origins[at]
      if (origin === undefined || "toJSON" in item) return item
      if (Bun.deepEquals(item, originals[origin])) return origin
      const edits = editsOf(this.snapshotOf(origin), item)
      return edits.length > 0 ? [origin, edits] : origin
    })
  }

  private originsOf(items: object[]): Origins {
    const present = new Set<unknown>(items)
    // Only an item that has left the list can have been replaced by a copy, so only those need a snapshot.
    const members = this.originals.map((_, at) =>
      present.has(this.copies[at]) ? this.copies[at] : this.snapshotOf(at),
    )
    return originsOf(members, items)
  }

  /** The original is never changed, so its snapshot can wait until it is needed. */
  private snapshotOf(index: number): Snapshot {
    const snapshot = new Snapshot(this.originals[index] as object)
    let next = this.starts[index]
    // The plugin knows each part by its copy. They are visited here in the order in which `copy` made them.
    const adoptCopies = (part: unknown): void => {
      if (!(part instanceof Snapshot) || next === undefined) return
      part.source = this.parts[next++] as object
      part.members.forEach(adoptCopies)
    }
    adoptCopies(snapshot)
    return snapshot
  }
}

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value)
