// Lists that come again and again with few changes, such as a conversation. Only new and changed items cross.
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

/** Strings are shared, so this costs by the item's shape and not by its size. */
function copy(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value
  if (Array.isArray(value)) return value.map(copy)
  const fields: Record<string, unknown> = { ...value }
  for (const key in fields) if (typeof fields[key] === "object") fields[key] = copy(fields[key])
  return fields
}

export class SharedList {
  private readonly originals: unknown[]
  /** The copies as they were handed out, and what the plugin has made of the list. */
  private copies: unknown[] = []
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
    const items = (): unknown => (this.edited ??= { value: [...(this.copies = this.originals.map(copy))] }).value
    Object.defineProperty(owner, key, {
      configurable: true,
      enumerable: true,
      get: () => (isLone ? (items() as unknown[])[0] : items()),
      set: (value: unknown) => {
        this.edited = { value: isLone ? [value] : value }
      },
    })
  }

  toJSON(): unknown {
    if (!this.edited) return attach(() => ({ of: this.index }), "")
    const { value } = this.edited
    if (!Array.isArray(value) || !value.every((item) => typeof item === "object")) return value
    let places: Map<unknown, number> | undefined
    const items = value.map((item: unknown, at) => {
      const from =
        this.copies[at] === item
          ? at
          : ((places ??= new Map(this.copies.map((each, index) => [each, index]))).get(item) ?? at)
      return Bun.deepEquals(item, this.originals[from]) ? from : item
    })
    const changed = items.findIndex((item, at) => item !== at)
    const kept = changed < 0 ? items.length : changed
    return attach(() => ({ of: this.index, kept, items: items.slice(kept) }), "")
  }
}
