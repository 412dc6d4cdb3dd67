"""The course: its notebooks, and the editions that are written from them."""
