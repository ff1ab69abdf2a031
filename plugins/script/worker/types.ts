// The types of what crosses between the host and a worker. They are generated from the Rust types, so do not edit them.
// To bring them up to date: UPDATE_WORKER_TYPES=1 cargo test --workspace --lib worker_types

/** One whole text in a model's answer. */
// prettier-ignore
export type AnswerText = {
  /** The session. */
  sessionID: string
  /** The answer. */
  messageID: string
  /** How many texts come before it there. */
  ordinal: number
  /** The text. */
  text: string
}

/** The program that runs the plugin. */
// prettier-ignore
export type App = {
  name: string
  version: string
  channel: string
}

/** Bytes that are all there, or a stream that can be read once. Clones of a stream share it. */
// prettier-ignore
export type Body = string | null

// prettier-ignore
export type Callback = unknown

/** What an [`Edit`] does at its path. */
// prettier-ignore
export type Change = {
  set: unknown
} | {
  copy: string
} | "remove" | {
  splice: {
    /** The index at which items are removed and inserted. */
    start: number
    /** How many items are removed. */
    removed: number
    /** How many places are inserted. */
    inserted: number
  }
}

/** A piece of a result. */
// prettier-ignore
export type Content = {
  type: "text"
  /** The text. */
  text: string
} | {
  type: "file"
  /** Usually a `data:` URL. */
  uri: string
  /** Its media type. */
  mime: string
  /** What to call it. */
  name?: string
}

/** What is about to be sent to a model. Edits count for this request only. */
// prettier-ignore
export type Conversation = {
  /** The system prompt. */
  system: Array<SystemPart>
  /** The history. */
  messages: Array<Message>
  /** The tools on offer, by the name that the model sees. */
  tools: Record<string, OfferedTool>
  /** Generation settings, such as `temperature`, and options for the provider. */
  options: Record<string, unknown>
  /** For a title or a compaction: set it to skip the model. */
  result?: unknown
  /** The session. */
  sessionID: string
  /** The agent. */
  agent: string
  /** The model. */
  model: ModelRef
  /** The flow. */
  kind: RequestKind
}

/** When admitted input reaches the model. */
// prettier-ignore
export type Delivery = "steer" | "queue"

// prettier-ignore
export type Details = {
  type: ErrorKind
  plugin?: string
  message: string
  data?: unknown
  missing?: Missing
}

/** The content of a result, in either of the forms that plugins write. */
// prettier-ignore
export type Display = string | Array<Content>

/** One change at one place, such as `{ "path": "/input/seen", "change": { "set": true } }`. */
// prettier-ignore
export type Edit = {
  /** A JSON Pointer into the value, as the edits before this one have left it. */
  path: string
  /** What happens there. */
  change: Change
}

/** What a rule or a hook decides. A later variant is stricter. */
// prettier-ignore
export type Effect = "allow" | "ask" | "deny"

/** A failed call: its kind, the plugin to blame if there is one, and the cause. */
// prettier-ignore
export type WireError = Details

/** Why a call did not succeed. The first four are the outcomes of plugin code. */
// prettier-ignore
export type ErrorKind = "rejected" | "errored" | "late" | "crashed" | "unavailable" | "overloaded" | "invalid" | "not_found" | "too_large"

/** What the permission rules decided about an action. */
// prettier-ignore
export type Evaluation = {
  /** The session. */
  sessionID: string
  /** The agent. */
  agent: string
  /** Such as `shell` or `read`. */
  action: string
  /** What it acts on, such as commands or paths. */
  resources: Array<string>
  /** More about the action. */
  metadata?: Record<string, unknown>
  /** The tool call that asks. */
  source?: Source
  /** The decision. */
  effect: Effect
  /** The reason, for the model or for whoever is asked. */
  message?: string
}

/** Why a model call, a tool call or a turn failed. */
// prettier-ignore
export type Failure = {
  /** Such as `provider.rate-limit`. */
  type: string
  /** The cause. */
  message: string
  /** The HTTP status, if there was one. */
  status?: number
}

/** What a worker must know of the host. */
// prettier-ignore
export type Greeting = {
  /** The version of the protocol. */
  protocol: number
  /** What the strings that stand for attachments start with. */
  marker: string
  /** The most bytes of JSON in one value. */
  maxBytes: number
  app: App
  location: Location
  /** The paths of the context's calls, such as `agent.get`. */
  operations: Array<string>
  /** The names of the hooks, such as `tool.execute.before`. */
  hooks: Array<string>
  /** The domains that the embedding program has added. */
  ownDomains: Array<string>
  /** The folder of the packages that the host supplies. */
  provided: string
  /** The built-in tools that OpenCode 1 knows by other names. */
  v1Tools: Array<V1Tool>
}

/** A worker's answer when it is asked why an event is late. */
// prettier-ignore
export type HookProgress = {
  /** Which of the event's handlers is running. */
  index: number
  /** For how many milliseconds that one has been waited for. */
  ms: number
}

/** An HTTP request. */
// prettier-ignore
export type HttpRequest = {
  /** Where it goes. */
  url: string
  /** Such as `POST`. */
  method: string
  /** Its headers, by lower-case name. */
  headers: Record<string, string>
  /** Its body. */
  body: Body
  /** Ties the two hooks of one exchange together, so that a script sees the same `Request` object in both. */
  exchange?: string
}

/** An HTTP response. */
// prettier-ignore
export type HttpResponse = {
  /** Such as 200. */
  status: number
  /** Its headers, by lower-case name. */
  headers: Record<string, string>
  /** Its body. */
  body: Body
}

/** Asks a worker to import a script. */
// prettier-ignore
export type ImportRequest = {
  host: Greeting
  /** The file to import. */
  entry: string
  /** What to call a plugin that declares no id. */
  name: string
  /** The text to use for these files, whatever is on disk, so that a restart runs the version that was in force. */
  pinned: Record<string, string>
  /** Whether other plugins may run in the same worker. */
  isShared: boolean
}

/** A worker's answer to an import. */
// prettier-ignore
export type Imported = {
  id: string
  /** `effect`, `promise` or `v1`. */
  flavour: string
  /** The text of each local file that was imported. */
  sources: Record<string, string>
}

/** Where plugins run. */
// prettier-ignore
export type Location = {
  /** The directory being served. */
  directory: string
  /** The project that holds it. */
  project: Project
}

/** One message. */
// prettier-ignore
export type Message = {
  /** The stored message that it was made from. */
  id?: string
  /** Who it is from. */
  role: Role
  /** What it says. */
  content: Array<Part>
}

/** What a caller named that does not exist. */
// prettier-ignore
export type Missing = {
  /** Such as `plugin` or `hook`. */
  what: string
  /** Its id. */
  name: string
}

/** Identifies the model call that an event is part of. */
// prettier-ignore
export type ModelCall = {
  /** The session. */
  sessionID: string
  /** The agent. */
  agent: string
  /** The model. */
  model: ModelRef
  /** The flow. */
  kind: RequestKind
}

/** Names a model. */
// prettier-ignore
export type ModelRef = {
  /** Its provider. */
  providerID: string
  /** Its id there. */
  id: string
  /** One of its variants. */
  variant?: string
}

/** Where a model call will go. */
// prettier-ignore
export type ModelRequest = {
  /** The provider's base URL. */
  baseURL?: string
  /** Headers to send. */
  headers: Record<string, string>
  /** The session. */
  sessionID: string
  /** The agent. */
  agent: string
  /** The model. */
  model: ModelRef
  /** The flow. */
  kind: RequestKind
}

/** A tool as a model is told of it. */
// prettier-ignore
export type OfferedTool = {
  /** What it does. */
  description: string
  /** The JSON Schema of its input. */
  input: unknown
}

/** A piece of a message. Each has `extra`, the fields that pass through. */
// prettier-ignore
export type Part = {
  type: "text"
  text: string
} | {
  type: "reasoning"
  text: string
} | {
  type: "media"
  mediaType: string
  media: string
  filename?: string
} | {
  type: "tool-call"
  id: string
  name: string
  input: unknown
} | {
  type: "tool-result"
  id: string
  name: string
  result: ToolResultValue
} | Record<string, unknown>

/** The repository around a directory, or the directory itself if there is none. */
// prettier-ignore
export type Project = {
  /** Stays the same for as long as the project's path does. */
  id: string
  /** The root of the working copy. */
  directory: string
  /** The root, with links resolved. */
  canonical: string
}

/** What a user says. */
// prettier-ignore
export type Prompt = {
  /** The text. */
  text: string
  /** Attached files. */
  files?: Array<PromptFile>
}

/** A prompt that is about to be admitted. */
// prettier-ignore
export type PromptEvent = {
  /** The session. */
  sessionID: string
  /** The id that the message will have. */
  messageID: string
  /** What is said. */
  prompt: Prompt
  /** Stored with the message. */
  metadata?: Record<string, unknown>
  /** When it reaches the model. */
  delivery: Delivery
}

/** A file attached to a prompt. */
// prettier-ignore
export type PromptFile = {
  /** A `file:` or `data:` URL. */
  uri: string
  /** What to call it. */
  name?: string
}

/** Which flow a model call belongs to. */
// prettier-ignore
export type RequestKind = "primary" | "compaction" | "title" | "generate"

/** Who a message is from. */
// prettier-ignore
export type Role = "system" | "user" | "assistant" | "tool"

/** Decides about the actions and resources that match its patterns, in which `*` and `?` are wildcards. */
// prettier-ignore
export type Rule = {
  /** Such as `shell`, `read` or a tool's name. */
  action: string
  /** Such as `git *` or `*.env`. A pattern that ends in ` *` also matches without that ending. */
  resource: string
  /** The decision. */
  effect: Effect
}

/** A shell command that is about to run. */
// prettier-ignore
export type ShellCommand = {
  /** The command line. */
  command: string
  /** Where it runs. */
  cwd: string
  /** How many milliseconds it may take. */
  timeout: number
  /** The shell that runs it. */
  shell: string
  /** Its whole environment. A variable that is `None` is unset. */
  env: Record<string, string | null>
}

/** What asks for permission. */
// prettier-ignore
export type Source = {
  type: "tool"
  /** The message that made it. */
  messageID: string
  /** The call's id. */
  id: string
}

/** A piece of the system prompt. */
// prettier-ignore
export type SystemPart = {
  /** The text. */
  text: string
}

/** A call of a tool. It is also the event of `tool.execute.before`. */
// prettier-ignore
export type ToolCall = {
  /** The tool's effective name. */
  tool: string
  /** The session. */
  sessionID: string
  /** The agent, whose permission rules apply. */
  agent: string
  /** The message that made the call. */
  messageID: string
  /** The call's id. */
  id: string
  /** The arguments, not yet validated. */
  input: unknown
}

/** The call that a tool is serving. To cancel the call, the host drops the tool's future. */
// prettier-ignore
export type ToolContext = {
  /** The session. */
  sessionID: string
  /** The agent. */
  agent: string
  /** The message that made the call. */
  messageID: string
  /** The call's id. */
  id: string
  host: Callback
}

/** A failure that the model is told of: a tool's own, or a guard's refusal. `?` makes one from any error. */
// prettier-ignore
export type ToolError = {
  /** What the model is told. */
  message: string
  /** Stored with the call, but not shown to the model. */
  metadata?: Record<string, unknown>
}

/** A tool call that has ended. */
// prettier-ignore
export type ToolOutcome = {
  /** Which of `result` and `error` counts. */
  status: ToolStatus
  /** What the tool returned. */
  result?: ToolResult
  /** What it failed with. */
  error?: ToolError
  /** The tool's effective name. */
  tool: string
  /** The session. */
  sessionID: string
  /** The agent, whose permission rules apply. */
  agent: string
  /** The message that made the call. */
  messageID: string
  /** The call's id. */
  id: string
  /** The arguments, not yet validated. */
  input: unknown
}

/** What a tool returns. */
// prettier-ignore
export type ToolResult = {
  /** Typed data. If there is no content, the model gets this as JSON text. */
  output?: unknown
  /** What the model gets. */
  content?: Display
  /** Stored with the call, but not shown to the model. */
  metadata?: Record<string, unknown>
}

/** What a tool call came to. */
// prettier-ignore
export type ToolResultValue = {
  type: "text"
  value: string
} | {
  type: "json"
  value: unknown
} | {
  type: "error"
  value: unknown
} | {
  type: "content"
  value: Array<Content>
}

/** How a tool call ended. */
// prettier-ignore
export type ToolStatus = "completed" | "error"

/** A hook that a script tried to register. */
// prettier-ignore
export type UnknownHook = {
  name: string
  /** It is there if the plugin is written for v1, whose hooks only the worker knows. */
  v1?: V1Hooks
}

// prettier-ignore
export type V1Hooks = {
  /** Every hook of v1. */
  known: Array<string>
  /** The hooks that the plugin has. */
  registered: Array<string>
  /** The file and line of the unknown one. */
  place: string
}

/** A built-in tool of OpenCode 1. */
// prettier-ignore
export type V1Tool = {
  /** Its name in v1. */
  v1: string
  /** Its name in v2, if v2 has it. */
  v2: string | null
  /** The action that permission rules know it by in v2. */
  action: string
  /** The arguments that were renamed, each as its name in v1 and in v2. */
  arguments: Array<Array<string>>
}
