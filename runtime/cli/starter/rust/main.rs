use hookyard::plugin::Spec;
use hookyard::prelude::*;

async fn plugin(ctx: Context) -> Result<()> {
    ctx.tool().hook(ExecuteBefore, guard).await?;
    Ok(())
}

fn guard(call: &mut ToolCall) -> Result<(), ToolError> {
    let ("shell", Some(command)) = (call.tool.as_str(), call.input["command"].as_str()) else { return Ok(()) };
    if command.contains("--no-verify") {
        return Err(ToolError::new("hooks may not be skipped"));
    }
    let words = command.split(' ').map(|word| if word == "--force" { "--force-with-lease" } else { word });
    call.input["command"] = words.collect::<Vec<_>>().join(" ").into();
    Ok(())
}

/// The `hookyard` command, with this plugin built in.
pub fn main() -> std::process::ExitCode {
    hookyard_cli::main_with([Spec::new("starter", plugin)])
}

#[cfg(test)]
mod tests {
    use hookyard::testing::Trial;
    use serde_json::json;

    #[tokio::test]
    async fn a_forced_push_gets_a_lease() -> hookyard::Result<()> {
        let trial = Trial::start(super::plugin).await?;
        let call = json!({ "tool": "shell", "input": { "command": "git push --force" } });
        assert_eq!(trial.fire("tool.execute.before", call).await?["input"]["command"], "git push --force-with-lease");
        Ok(())
    }
}
