"""What makes a result right, for each kind of step, and the likely cause when it is wrong."""
