# Makes the project a Git repository with 200 source files, 20 of them changed, and 10 branches, each times CASE_SCALE.
set -e
mkdir src
for n in $(seq $((200 * CASE_SCALE))); do printf 'export const line%d = "some text"\n' {1..100} > "src/part$n.ts"; done
git init --quiet --initial-branch=main
git add src
git -c user.name=sweep -c user.email=sweep@example.invalid commit --quiet --message=start
for n in $(seq $((10 * CASE_SCALE))); do git branch "topic-$n"; done
for n in $(seq $((20 * CASE_SCALE))); do echo "// changed" >> "src/part$n.ts"; done
echo "{ \"scale\": $CASE_SCALE }" > scale.json
