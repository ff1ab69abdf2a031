// What each part of the context needs beyond the host's operations: its editor, and calls that take more than JSON.
import type { Members } from "../context.ts"
import type { Drafts } from "../drafts.ts"
import { host } from "../host.ts"
import type { Plugin } from "../plugin.ts"
import { agent } from "./agent.ts"
import { aisdk } from "./aisdk.ts"
import { command } from "./command.ts"
import { event } from "./event.ts"
import { integration } from "./integration.ts"
import { model } from "./model.ts"
import { provider } from "./provider.ts"
import { session } from "./session.ts"
import { mcp, reference } from "./named.ts"
import { rpc } from "./rpc.ts"
import { vcs, websearch, worktree } from "./services.ts"
import { skill } from "./skill.ts"
import { storage } from "./storage.ts"
import { tool } from "./tool.ts"

export interface Domain {
  /** With an editor, the domain gets `transform` and `reload`. */
  editor?: (drafts: Drafts, plugin: Plugin) => object
  /** Gives the domain's members, from those that the host's operations make. */
  extend?: (members: Members, plugin: Plugin, context: Members) => object
}

const builtIn: Record<string, Domain> = {
  agent,
  aisdk,
  command,
  event,
  integration,
  model,
  provider,
  session,
  mcp,
  reference,
  rpc,
  skill,
  storage,
  tool,
  vcs,
  websearch,
  worktree,
}

/** A domain that the embedding program has added is one table of entries. */
const table: Domain = {
  editor(drafts) {
    const { list, get, add, update, remove } = drafts.table<unknown>()
    return { list, get, add, update, remove }
  },
}

export function allDomains(): Record<string, Domain> {
  return { ...builtIn, ...Object.fromEntries(host.ownDomains.map((name) => [name, table])) }
}
