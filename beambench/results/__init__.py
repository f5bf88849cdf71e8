"""Records, and the boards and rankings that they make. It has numbers only: no text, and no torch."""
