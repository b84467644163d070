"""What the books leave out: reading the input, checking a schedule, and building the result and its trace."""
