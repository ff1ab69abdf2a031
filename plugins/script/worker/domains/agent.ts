import type { Domain } from "./mod.ts"

export const agent: Domain = {
  editor(drafts) {
    const { list, get, update, remove } = drafts.table()
    return { list, get, update, remove, default: drafts.choice("default").set }
  },
}
