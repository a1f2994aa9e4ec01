"""What the papers' steps call: sparse coders, least squares, and Newton's method."""
