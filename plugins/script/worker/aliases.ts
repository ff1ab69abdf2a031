// Where OpenCode's documentation spells a thing differently from OpenCode itself, both spellings work.
import { section, type Members } from "./context.ts"
import type { Plugin } from "./plugin.ts"

interface Listed {
  data: { state: { status: string } }[]
}

/** A skill's `location` is its `path`. */
export function withSkillPath(skill: unknown): unknown {
  if (typeof skill !== "object" || skill === null || !("location" in skill)) return skill
  const { location, ...rest } = skill
  return { ...rest, path: location }
}

const patched = new WeakSet<object>()

/** `Skill.Info.make` would throw on a `location` before any editor saw it. */
function patchSkillSchema(plugin: Plugin): void {
  type Schema = { make(skill: unknown, options?: unknown): unknown; annotate(annotations: object): Schema }
  let Info: Schema
  try {
    Info = plugin.require<{ Skill: { Info: Schema } }>("@opencode/plugin").Skill.Info
  } catch {
    // A plugin whose own copy of the package has no such schema cannot be using it.
    return
  }
  if (patched.has(Info)) return
  patched.add(Info)
  // Once `make` has been read it cannot be redefined, so the original is read from a copy of the schema.
  const make = Info.annotate({}).make
  Reflect.defineProperty(Info, "make", {
    value: (skill: unknown, options?: unknown) => make(withSkillPath(skill), options),
  })
}

export function addAliases(context: Members, plugin: Plugin): void {
  const session = section(context, "session")
  const command = session.command as (input: Members, options?: unknown) => unknown
  session.rename = session.update
  session.command = ({ command: name, arguments: text = "", ...input }: Members, options?: unknown) =>
    command({ name, text, ...input }, options)

  section(context, "vcs").branches = section(context, "vcs", "branch").list

  // Loading the schema takes time, so only a plugin that edits skills pays for it.
  const transformSkills = section(context, "skill").transform as (callback: unknown) => unknown
  section(context, "skill").transform = (callback: unknown) => (patchSkillSchema(plugin), transformSkills(callback))

  // It is not enumerable, so that the list still equals OpenCode's.
  section(context, "plugin").list = () =>
    plugin.flavour.lift(async (caller) => {
      const listed = await plugin.call<Listed>("plugin.list", {}, caller)
      for (const item of listed.data) Object.defineProperty(item, "status", { value: item.state.status })
      return listed
    })
}
