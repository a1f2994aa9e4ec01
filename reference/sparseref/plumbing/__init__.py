"""What every part needs and no paper mentions: array types, checks on input, backends, memory and files."""
