# fails.sh STATUS TEXT COMMAND...
# Passes if the command exits with STATUS, prints one line that holds TEXT on standard error,
# and leaves the current directory's list of files as it was.
status=$1 text=$2
shift 2
before=$(ls -A)
output=$("$@" 2>&1 >/dev/null)
actual=$?
if [[ $actual != "$status" || $output != *"$text"* || $output == *$'\n'* || $(ls -A) != "$before" ]]; then
  printf 'expected status %s, no new file and one line with: %s\ngot status %s and: %s\n' \
    "$status" "$text" "$actual" "$output" >&2
  exit 1
fi
