// Finding what a plugin changed in a value. The host's `wire::edit` module describes the edits, and makes them.
import { CANDIDATES, likeness, originsOf, type Origins } from "./origins.ts"
import { positionsOf } from "./positions.ts"
import {
  MAY_CHANGE_IN_JAVASCRIPT,
  Snapshot,
  mayBeRounded,
  placesIn,
  pointerStep,
  sourceOf,
  type Place,
} from "./snapshot.ts"
import type { Change, Edit } from "./types.ts"

type Fields = Record<string, unknown>
type Key = string | number

/** The host reads no JSON that is nested more deeply. */
const MAX_DEPTH = 127

/** Up to this length, sending a moved value again costs less than finding where it came from. */
const SHORT_TEXT = 64 << 10

/**
 * The edits that turn the object in `before` into what `JSON.stringify` would make of `after`.
 * `text` is the JSON that `before` was parsed from, if it is at hand.
 */
export function editsOf(before: Snapshot, after: object, text?: string): Edit[] {
  const comparison = new Comparison(before, after, text)
  comparison.compareObject(before, after as Fields)
  return comparison.edits
}

/** The edits that make `value` as the field `value` of an object, whose field `received` lists the values in `sources`. */
export function editsToMake(value: object, sources: Snapshot[]): Edit[] {
  const root = new Snapshot({ received: [] })
  const received = root.members[0] as Snapshot
  received.members.push(...sources)
  const comparison = new Comparison(root, value)
  comparison.put("value", asJson(value) ?? null)
  return comparison.edits
}

class Comparison {
  readonly edits: Edit[] = []
  /** The way to the object or array that is being compared. */
  private readonly path: Key[] = []
  private places: Map<unknown, Place[]> | undefined
  /** The first few places that hold an object. */
  private objects: Place[] | undefined
  private needsCopies: boolean | undefined

  constructor(
    private readonly root: Snapshot,
    private readonly edited: object,
    private readonly text?: string,
  ) {}

  /** Whether moved values must be copied by the host. Most events are short, and JavaScript changes nothing in them. */
  private looksForMoves(): boolean {
    const { text } = this
    this.needsCopies ??= text === undefined || text.length > SHORT_TEXT || MAY_CHANGE_IN_JAVASCRIPT.test(text)
    return this.needsCopies
  }

  compareObject(before: Snapshot, after: Fields): void {
    const oldKeys = before.keys as string[]
    const keys = Object.keys(after)
    // Most objects keep their keys, so that case needs no lookups.
    let same = 0
    for (const key in after) {
      if (key !== oldKeys[same] || same === keys.length) break
      const member = before.members[same++]
      const field = after[key]
      if (member === field) continue
      const value = asJson(field)
      if (value === undefined) this.add(key, "remove")
      else this.compareMember(key, member, value)
    }
    if (same < keys.length || same < oldKeys.length) this.compareOtherKeys(before, after, same, keys.slice(same))
  }

  /** Compares the keys from the first one that differs, which is at index `first`. */
  private compareOtherKeys(before: Snapshot, after: Fields, first: number, keys: string[]): void {
    const oldKeys = before.keys as string[]
    const unmatched = new Map<string, number>()
    for (let index = first; index < oldKeys.length; index++) unmatched.set(oldKeys[index] as string, index)
    // The host adds keys at the end. So an old key that now follows a new or a later one is removed and added again.
    let lastIndex = -1
    for (const key of keys) {
      const index = unmatched.get(key)
      const isUnchanged = index !== undefined && before.members[index] === after[key]
      const value = isUnchanged ? after[key] : asJson(after[key])
      if (value === undefined) continue
      unmatched.delete(key)
      // JavaScript lists keys that look like integers first, so their order here says nothing.
      const hasOrder = !/^(0|[1-9]\d*)$/.test(key)
      if (index === undefined) {
        this.put(key, value)
        if (hasOrder) lastIndex = Infinity
      } else if (hasOrder && index < lastIndex) {
        this.add(key, "remove")
        this.move(key, before, key, before.members[index], value)
        lastIndex = Infinity
      } else {
        this.compareMember(key, before.members[index], value)
        if (hasOrder) lastIndex = index
      }
    }
    for (const key of unmatched.keys()) this.add(key, "remove")
  }

  private compareArray(before: Snapshot, after: unknown[]): void {
    const { members } = before
    const positions = positionsOf(after)
    if (positions) {
      const items = Array.from(after, (item) => asJson(item) ?? null)
      const origins = originsOf(members, items).map((guess, index) => {
        const position = positions[index]
        return position !== undefined && members[position] === items[index] ? position : guess
      })
      return this.compareItems(before, 0, members, items, origins)
    }
    const shorter = Math.min(members.length, after.length)
    let start = 0
    while (start < shorter && sourceOf(members[start]) === after[start]) start++
    let tail = 0
    while (start + tail < shorter && sourceOf(members.at(-1 - tail)) === after.at(-1 - tail)) tail++

    for (let index = 0; index < start; index++) this.compareMember(index, members[index], after[index])
    if (start + tail < Math.max(members.length, after.length)) {
      const items = Array.from(after.slice(start, after.length - tail), (item) => asJson(item) ?? null)
      const replaced = members.slice(start, members.length - tail)
      this.compareItems(before, start, replaced, items, originsOf(replaced, items))
    }
    for (let back = tail; back > 0; back--) this.compareMember(after.length - back, members.at(-back), after.at(-back))
  }

  /** Compares the part of an array in which `items` have taken the place of `members`. */
  private compareItems(before: Snapshot, start: number, members: unknown[], items: unknown[], origins: Origins): void {
    const keepsLength = members.length === items.length
    if (!keepsLength) {
      const splice = { start, removed: members.length, inserted: items.length }
      this.edits.push({ path: this.pointer(), change: { splice } })
    }
    origins.forEach((origin, index) => {
      if (origin === undefined) this.put(start + index, items[index])
      else if (keepsLength && origin === index) this.compareMember(start + index, members[origin], items[index])
      else this.move(start + index, before, start + origin, members[origin], items[index])
    })
  }

  /** Compares what the host has at `key` with the value that is there now. */
  private compareMember(key: Key, member: unknown, value: unknown): void {
    if (member === value) return
    if (!(member instanceof Snapshot) || !isContainer(value)) return this.put(key, value)
    // Another object of the same kind is taken for an edited copy, unless it is known to come from elsewhere.
    const isOther = value !== member.source
    if (isOther && Array.isArray(value) === Boolean(member.keys)) return this.put(key, value)
    if (isOther && this.looksForMoves() && this.placeOf(value, key)) return this.put(key, value)
    this.enter(key)
    if (Array.isArray(value)) this.compareArray(member, value)
    else this.compareObject(member, value as Fields)
    this.path.pop()
  }

  /** Puts at `key` the member that `parent` had at `oldKey`, and then compares it with `value`. */
  private move(key: Key, parent: Snapshot, oldKey: Key, member: unknown, value: unknown): void {
    const parentPointer = this.placeOf(parent.source, key)?.pointer ?? ""
    this.add(key, { copy: parentPointer + pointerStep(oldKey) })
    this.compareMember(key, member, value)
  }

  /** Puts a value at `key`, whatever was there. */
  put(key: Key, value: unknown): void {
    if (this.copyIfKnown(key, value)) return
    const change = { set: value }
    this.add(key, change)
    change.set = this.withoutKnownParts(key, value)
  }

  /** If the host has this value somewhere, has it copied from there, so that it keeps its digits and its order. */
  private copyIfKnown(key: Key, value: unknown): boolean {
    if (!isContainer(value) && !mayBeRounded(value)) return false
    if (!this.looksForMoves()) return false
    const place = this.placeOf(value, key) ?? this.placeOfOriginal(value)
    if (!place) return false
    this.add(key, { copy: place.pointer })
    this.compareMember(key, place.member, value)
    return true
  }

  /** A new value with null in place of each part that the host has. Edits are added that copy those parts in. */
  private withoutKnownParts(key: Key, value: unknown): unknown {
    if (!isContainer(value)) return value
    const convert = (innerKey: Key, inner: unknown): unknown => {
      const json = asJson(inner)
      return this.copyIfKnown(innerKey, json) ? null : this.withoutKnownParts(innerKey, json)
    }
    this.enter(key)
    const converted = Array.isArray(value)
      ? value.map((item, index) => convert(index, item))
      : Object.fromEntries(Object.entries(value).map(([name, field]) => [name, convert(name, field)]))
    this.path.pop()
    return converted
  }

  /** Two numbers may have been rounded to the same one. Then the one that had the same key is the likelier. */
  private placeOf(value: unknown, key: Key): Place | undefined {
    const places = (this.places ??= placesIn(this.root)).get(value)
    return places?.find((place) => place.key === key) ?? places?.[0]
  }

  /** For an object that looks like a spread copy, with every key of one that the host has, the place of that one. */
  private placeOfOriginal(value: object | number): Place | undefined {
    if (typeof value !== "object" || Array.isArray(value)) return undefined
    this.objects ??= [...(this.places?.values() ?? [])].flat().filter(isObjectPlace).slice(0, CANDIDATES)
    let best: Place | undefined
    let bestScore = 0
    for (const place of this.objects) {
      const hasEveryKey = (place.member as Snapshot).keys?.every((key) => Object.hasOwn(value, key))
      const score = hasEveryKey ? likeness(place.member, value) : 0
      if (score <= bestScore) continue
      best = place
      bestScore = score
    }
    // Each is used once, so that the host does not copy one large object for many small new ones.
    if (best) this.objects.splice(this.objects.indexOf(best), 1)
    return best
  }

  private enter(key: Key): void {
    if (this.path.push(key) < MAX_DEPTH) return
    // For a value that contains itself, this throws an error that says so.
    JSON.stringify(this.edited)
    throw new RangeError(`it is nested more than ${MAX_DEPTH} levels deep`)
  }

  private add(key: Key, change: Change): void {
    this.edits.push({ path: this.pointer() + pointerStep(key), change })
  }

  private pointer(): string {
    let pointer = ""
    for (const key of this.path) pointer += pointerStep(key)
    return pointer
  }
}

const isObjectPlace = ({ member }: Place): boolean => member instanceof Snapshot && member.keys !== undefined

const { isRawJSON } = JSON as unknown as { isRawJSON(value: unknown): boolean }

const isContainer = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !isRawJSON(value)

/** What `JSON.stringify` would write in place of this value, or undefined if it would leave it out. */
function asJson(value: unknown): unknown {
  if (typeof value === "function" || typeof value === "symbol") return undefined
  if (typeof value !== "object" || value === null) return value
  if (typeof (value as Fields).toJSON === "function") return (value as { toJSON(): unknown }).toJSON()
  const isBoxed = value instanceof String || value instanceof Number || value instanceof Boolean
  return isBoxed ? value.valueOf() : value
}
