"""Each module here has `add_commands(commands)`. A command's `run(options)` returns the text to print."""
