"""Step-level labels: their shape, the rules of rating, and agreement between them."""
