// The client's calls on all but sessions.
import { existsSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import type { Project } from "@opencode-ai/sdk"
import type { ModelRef } from "../../types.ts"
import { HostError } from "../../errors.ts"
import { host } from "../../host.ts"
import type { Bridge } from "../bridge.ts"
import { providers, toCredential } from "../catalog.ts"
import { readConfig } from "../config.ts"
import { renameInSchema, v1Tool, type Fields } from "../names.ts"
import { permissionOf } from "../permission.ts"
import type { Call, Routes } from "./mod.ts"

interface Toast {
  title?: string
  message: string
  variant: string
  sessionID?: string
}

interface Entry {
  service: string
  level: string
  message: string
  extra?: object
}

interface Tool {
  id: string
  description: string
  input: unknown
}

export function project(): Project {
  const { id, directory } = host.location.project
  return { id, worktree: directory, vcs: existsSync(join(directory, ".git")) ? "git" : undefined, time: { created: 0 } }
}

/** There is no terminal interface, so what is meant for the user's eyes goes to the log and to whoever listens. */
export async function toast(bridge: Bridge, data: Toast): Promise<true> {
  console.log(`${data.variant}: ${[data.title, data.message].filter(Boolean).join(": ")}`)
  await bridge.call("event.publish", { type: "tui.toast.show", data })
  return true
}

async function catalog(bridge: Bridge): Promise<{ all: { id: string }[]; default: Fields }> {
  const all = await providers(bridge)
  const chosen = await bridge.data<ModelRef | null>("model.default")
  const first = all.map(({ id, models }) => [id, id === chosen?.providerID ? chosen.id : Object.keys(models)[0]])
  return { all, default: Object.fromEntries(first) }
}

const folder = (variable: string, usual: string): string =>
  join(process.env[variable] || join(homedir(), usual), "opencode")

export const projectRoutes: Routes = {
  "GET /project": () => [project()],
  "GET /project/current": project,
  "GET /path": () => ({
    state: folder("XDG_STATE_HOME", ".local/state"),
    config: folder("XDG_CONFIG_HOME", ".config"),
    worktree: host.location.project.directory,
    directory: host.location.directory,
  }),
  "GET /vcs": async ({ bridge }) => ({
    branch: (await bridge.data<{ branch?: { current?: string } }>("vcs.get")).branch?.current,
  }),
  "GET /config": ({ bridge }) => readConfig(bridge),
  "GET /config/providers": ({ bridge }) => catalog(bridge).then(({ all, ...rest }) => ({ providers: all, ...rest })),
  "GET /provider": ({ bridge }) =>
    catalog(bridge).then((found) => ({ ...found, connected: found.all.map(({ id }) => id) })),
  async "GET /provider/auth"({ bridge }) {
    const integrations =
      await bridge.data<{ id: string; methods: { type: string; label?: string }[] }[]>("integration.list")
    const toMethod = ({ type, label = "API key" }: { type: string; label?: string }): object[] =>
      type === "key" || type === "oauth" ? [{ type: type === "key" ? "api" : type, label }] : []
    return Object.fromEntries(integrations.map(({ id, methods }) => [id, methods.flatMap(toMethod)]))
  },
  async "PUT /auth/*"({ bridge, path: [integrationID], body }: Call<Fields>) {
    if (body.type !== "oauth" && typeof body.key !== "string") {
      throw new HostError({ type: "invalid", message: "body: expected an OAuth token or an API key" })
    }
    await bridge.call("credential.save", { integrationID, value: toCredential(body) })
    return true
  },
  "GET /agent": async ({ bridge }) =>
    Promise.all(
      (await bridge.data<(Fields & { model?: ModelRef })[]>("agent.list")).map(async (agent) => ({
        name: agent.id,
        description: agent.description,
        mode: agent.mode,
        hidden: agent.hidden,
        color: agent.color,
        builtIn: agent.id === "build",
        prompt: agent.system,
        maxSteps: agent.steps,
        tools: {},
        options: {},
        model: agent.model && { providerID: agent.model.providerID, modelID: agent.model.id },
        permission: await permissionOf(bridge, agent),
      })),
    ),
  async "GET /command"({ bridge }) {
    const configured = (await readConfig(bridge)).command as Record<string, object>
    return (await bridge.data<{ name: string }[]>("command.list")).map((each) => ({
      template: "",
      ...configured[each.name],
      ...each,
    }))
  },
  "GET /experimental/tool/ids": async ({ bridge }) =>
    (await bridge.call<Tool[]>("tool.list")).map(({ id }) => v1Tool(id)),
  "GET /experimental/tool": async ({ bridge }) =>
    (await bridge.call<Tool[]>("tool.list")).map(({ id, description, input }) => ({
      id: v1Tool(id),
      description,
      parameters: renameInSchema(id, input),
    })),
  "GET /mcp": async ({ bridge }) =>
    Object.fromEntries(
      (await bridge.data<{ name: string; status: object }[]>("mcp.list")).map(({ name, status }) => [name, status]),
    ),
  "POST /log"({ body: { service, level, message, extra } }: Call<Entry>) {
    if (level !== "debug") console.log(`${level}: ${service}: ${message}${extra ? ` ${JSON.stringify(extra)}` : ""}`)
    return true
  },
  "POST /tui/show-toast": ({ bridge, body }: Call<Toast>) => toast(bridge, body),
}
