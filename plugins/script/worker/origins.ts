// Telling which of an array's old items each of its present items is.
import { Snapshot, sourceOf } from "./snapshot.ts"

/** How many old objects are compared with an object that may be a copy of one. */
export const CANDIDATES = 32

/** For each item of an array, its index in the array as it was sent, or undefined for a new item. */
export type Origins = (number | undefined)[]

/** Matches `items` with the members of a snapshot. */
export function originsOf(members: unknown[], items: unknown[]): Origins {
  // Each list is in descending order, so that `pop` gives the first place that is still free.
  const places = new Map<unknown, number[]>()
  for (let index = members.length - 1; index >= 0; index--) {
    const source = sourceOf(members[index])
    const others = places.get(source)
    if (others) others.push(index)
    else places.set(source, [index])
  }
  const origins = items.map((item) => places.get(item)?.pop())

  // An object that was not given may be a copy, as `items.map((item) => ({ ...item }))` makes.
  const taken = new Set(origins)
  const free = [...members.keys()].filter((index) => members[index] instanceof Snapshot && !taken.has(index))
  items.forEach((item, index) => {
    if (origins[index] !== undefined || typeof item !== "object" || item === null) return
    const scores = free.slice(0, CANDIDATES).map((candidate) => likeness(members[candidate], item))
    const best = Math.max(0, ...scores)
    if (best > 0) [origins[index]] = free.splice(scores.indexOf(best), 1)
  })
  return origins
}

/** How many of the plain values in `before` are at the same place in `after`. */
export function likeness(before: unknown, after: unknown): number {
  if (!(before instanceof Snapshot)) return Number(before === after)
  if (typeof after !== "object" || after === null) return 0
  let count = 0
  before.members.forEach((member, index) => {
    count += likeness(member, Reflect.get(after, before.keys?.[index] ?? index))
  })
  return count
}
