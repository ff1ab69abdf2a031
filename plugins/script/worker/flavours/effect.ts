// Plugins written against `@opencode/plugin/effect`. They run on their own copy of Effect, if they have one.
import type * as CauseModule from "effect/Cause"
import type * as EffectModule from "effect/Effect"
import type * as ExitModule from "effect/Exit"
import type * as ScopeModule from "effect/Scope"
import type * as StreamModule from "effect/Stream"
import { createContext } from "../context.ts"
import type { Callback, Plugin } from "../plugin.ts"
import { Cancellable } from "../task.ts"
import type { Flavour } from "./mod.ts"

type Effect<T = unknown, Needs = never> = EffectModule.Effect<T, unknown, Needs>

export function effectFlavour(plugin: Plugin, setup: Callback): Flavour {
  const Cause = plugin.require<typeof CauseModule>("effect/Cause")
  const Effect = plugin.require<typeof EffectModule>("effect/Effect")
  const Exit = plugin.require<typeof ExitModule>("effect/Exit")
  const Scope = plugin.require<typeof ScopeModule>("effect/Scope")

  const scope = Scope.makeUnsafe()
  const forkInScope = Effect.runForkWith(Effect.runSync(Scope.provide(Effect.context<ScopeModule.Scope>(), scope)))

  function valueOf(exit: ExitModule.Exit<unknown, unknown>): unknown {
    if (Exit.isSuccess(exit)) return exit.value
    throw Cause.squash(exit.cause)
  }

  function settle(returned: unknown, task: Cancellable): unknown {
    if (!Effect.isEffect(returned)) return returned
    const fiber = forkInScope(returned as Effect)
    const done = fiber.pollUnsafe()
    if (done) return valueOf(done)
    task.onCancel(() => fiber.interruptUnsafe())
    return new Promise<ExitModule.Exit<unknown, unknown>>((resolve) => fiber.addObserver(resolve)).then(valueOf)
  }

  const lift = <T>(call: (caller: Cancellable) => Promise<T>): Effect<T> =>
    Effect.callback<T, unknown>((resume) => {
      const caller = new Cancellable()
      call(caller).then(
        (value) => resume(Effect.succeed(value)),
        (error: unknown) => resume(Effect.fail(error)),
      )
      return Effect.sync(() => caller.cancel())
    })

  const close = (closing: ScopeModule.Closeable): Promise<void> => Effect.runPromise(Scope.close(closing, Exit.void))

  return {
    name: "effect",
    async start(options, task) {
      await settle(setup(createContext(plugin, options)), task)
    },
    stop: () => close(scope),
    lift,
    settle,
    settleScoped(returned, task) {
      const own = Scope.forkUnsafe(scope)
      const value = Promise.try(() => settle(Effect.isEffect(returned) ? Scope.provide(returned, own) : returned, task))
      return { value, close: () => close(own) }
    },
    register: (begin) =>
      Effect.acquireRelease(
        Effect.map(Effect.orDie(lift(begin)), (registration) => ({
          ...registration,
          dispose: Effect.orDie(lift(registration.dispose)),
        })),
        (registration) => Effect.ignoreCause(registration.dispose),
      ),
    stream(open) {
      const Stream = plugin.require<typeof StreamModule>("effect/Stream")
      const reading = Effect.acquireRelease(
        Effect.sync(() => new Cancellable()),
        (reader) => Effect.sync(() => reader.cancel()),
      )
      // Without a `return`, ending the stream does not wait for a read that only the cancellation above can end.
      const toStream = (reader: Cancellable): StreamModule.Stream<unknown, unknown> => {
        const items = open(reader)[Symbol.asyncIterator]()
        return Stream.fromAsyncIterable(
          { [Symbol.asyncIterator]: () => ({ next: () => items.next() }) },
          (error) => error,
        )
      }
      return Stream.unwrap(Effect.map(reading, toStream))
    },
  }
}
