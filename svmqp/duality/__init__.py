"""A module path that stored pickles name. It holds no code of its own."""
