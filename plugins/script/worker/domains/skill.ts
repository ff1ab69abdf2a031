import { withSkillPath } from "../aliases.ts"
import type { Domain } from "./mod.ts"

export const skill: Domain = {
  editor(drafts) {
    const { list, get, add, update, remove } = drafts.table<unknown>([], { toWire: withSkillPath })
    return { list, get, add, update, remove }
  },
}
